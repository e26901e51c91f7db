import type { AutomationKind } from '../alerts/kinds.ts'
import type { AlertAction, AlertView } from '../alerts/schemas.ts'
import type { NewEvent } from '../events/feed.ts'
import type { Counts, Verdict } from '../jobs/schemas.ts'
import type { Minion, Seen } from '../minions/minion.ts'
import type { Actor } from './actor.ts'

/** What subscribers are told of a minion. A `Minion` is one. */
export type MinionBrief = Pick<Minion, 'id' | 'status' | 'fingerprint' | 'category' | 'contact' | 'thing' | 'gateway'>

/** A request's own fields, for the audit log alone. */
type Fields = object

/** Something that somebody did. It becomes an audit entry, whose action is its type, so `detail` holds no secret. */
type Action<Detail = undefined> = { by: Actor; subject: string } & (undefined extends Detail
  ? { detail?: Detail }
  : { detail: Detail })

type KeyAction<Detail = { fingerprint: string }> = Action<Detail> & { minion: MinionBrief }
type ReleaseMove = Action<{ environment: string; release: string; previous: string | null }>
type AlertHandling = Action<Partial<AlertAction> & { minion: string; kind: string }>
type CategorySet = Action<{ autoFix?: unknown; was?: Fields | undefined; [field: string]: unknown }>
/** Its subject is the member's address. `alerts` is present if the request gave it. */
type MemberSet = Action<{ id: string; alerts?: boolean | undefined; [field: string]: unknown }>
type NodegroupSet = Action<{ definition?: unknown; was?: unknown; add?: unknown; remove?: unknown }>

interface Actions {
  'alert.acknowledge': AlertHandling
  'alert.fix': Action<{ test: string; plan: unknown }>
  'alert.fix-skipped': Action<{ reason: string }>
  'alert.mute': AlertHandling
  'alert.resume': AlertHandling
  'alert.snooze': AlertHandling
  'alert-rule.delete': Action<{ was: unknown }>
  'alert-rule.set': Action<Fields>
  'apikey.create': Action<{ id: string; [field: string]: unknown }>
  'apikey.login': Action<{ by: unknown }>
  'apikey.revoke': Action<{ id: string }>
  'category.create': CategorySet
  'category.delete': Action<{ was: Fields }>
  'category.update': CategorySet
  'copy.delete': Action
  'copy.upload': Action<{ size: number }>
  'file.delete': Action<{ path: string }>
  'gateway.drop': KeyAction<{ removed: boolean }>
  /** `isNew` is false when the gateway joins others that front the minion. */
  'gateway.front': KeyAction<{ fingerprint: string; gateways: string[] }> & { isNew: boolean }
  'gateway.refuse': Action<{ reason: string }>
  'gpg-key.remove': Action<{ environments: string[] }>
  'gpg-key.set': Action<{ environments: string[] }>
  'job.cancel': Action<{ kill: boolean }>
  /** `load` is what Salt's event for a new job holds. */
  'job.run': Action<Fields> & { load: Record<string, unknown> } & Pick<NewEvent, 'categories' | 'fun'>
  'key.accept': KeyAction
  'key.adopt': Action<{ fingerprint: string }>
  'key.cloned': Action
  'key.delete': KeyAction<{ fingerprint: string } | { reason: 'ephemeral' }>
  'key.deny': KeyAction<{ token: string; fingerprint: string }>
  'key.enrol': KeyAction<{
    token: string
    fingerprint: string
    category: string | null
    status: 'accepted' | 'pending'
  }>
  'key.reject': KeyAction
  'key.rotate': Action<{ fingerprint: string }>
  'mail.ask': Action
  'mail.confirm': Action
  'mail.unsubscribe': Action
  'member.hand-over': Action<{ from: string }>
  'member.invite': MemberSet
  'member.link': Action<{ id: string; mailed: boolean }>
  'member.log-out': Action<{ id: string }>
  'member.login': Action<{ by: unknown } | undefined>
  'member.remove': Action<{ id: string }>
  'member.set': MemberSet
  'minion.adopt': Action<{ fingerprint: string }>
  'minion.compare': Action<{ fingerprint: string }>
  'minion.rule': Action<{ category: string | null; was: string | null }>
  'minion.set': Action<Fields>
  'nodegroup.create': NodegroupSet
  'nodegroup.delete': NodegroupSet
  'nodegroup.import': NodegroupSet
  'nodegroup.members': NodegroupSet
  'nodegroup.update': NodegroupSet
  'oidc.add': Action<{ id: string; [field: string]: unknown }>
  'oidc.delete': Action<{ id: string }>
  'oidc.login': Action
  'orchestration.cancel': Action<{ kill: boolean }>
  'orchestration.start': Action<Fields>
  'pillar.hand-on': Action<{ to: unknown; token: unknown; keys: unknown }>
  'pillar.remove': Action<{ keys: unknown }>
  'pillar.reveal': Action<Fields | undefined>
  'pillar.set': Action<{ key: unknown; token: unknown }>
  'pillar.unset': Action<{ key: unknown }>
  'provider.delete': Action
  'provider.set': Action<{ clientId: string }>
  'reactor.take-over': Action<{ was: string | null }>
  'release.plan': Action<{ environment: string; release: string; apply: boolean; total: number }>
  'release.promote': ReleaseMove
  'release.prune': Action<{ forgotten: unknown }> & { removed: boolean }
  'release.push': ReleaseMove
  'release.rollback': ReleaseMove
  'schedule.delete': Action
  'schedule.pause': Action
  'schedule.resume': Action
  'schedule.run': Action<{ jid: string }>
  'schedule.set': Action<Fields>
  'ship.cancel': Action<{ environment: string }>
  'ship.finish': Action<{
    environment: string
    release: string
    previous: string | null
    verdict: Verdict
    summary: string
  }>
  'ship.start': Action<{ environment: string; release: string; previous: string | null; force: boolean }>
  'tenant.change': Action<Fields>
  'tenant.create': Action
  'tenant.export': Action
  'tenant.import': Action
  'token.create': Action<Fields>
  'token.revoke': Action
  'webhook.add': Action<Fields>
  'webhook.delete': Action<{ url: string }>
  'webhook.disable': Action<{ disabledBecause: string }>
  'webhook.replay': Action<{ delivery: string }>
  'webhook.rotate': Action<{ overlap: number }>
  'webhook.set': Action<Fields>
}

/** What happens by itself, or too often to audit. */
interface Facts {
  /** An import of advisories has ended. A registry's bears only on the minions with applications of it. */
  'advisories.changed': { registry?: string | undefined }
  'alert.changed': {
    alert: AlertView
    change: 'opened' | 'updated' | 'reminder' | 'resolved'
    added?: string[] | undefined
    /** It was resolved because the minion is in contact again. */
    recovered: boolean
  }
  /** An event that already has Salt's form: a minion's, a hook's, or that of a runner or wheel call. */
  'event.sent': {
    event: NewEvent
    /** Its sender, if that is a minion. */
    minion?: MinionBrief
    /** It came by a master's bus, where any minion can send an event in another's name. */
    unproven?: true | undefined
    /** The jid of the job or orchestration that sent it. */
    cause?: string | undefined
  }
  'job.finished': {
    job: { jid: string; verdict: Verdict; counts: Counts; total: number; [field: string]: unknown }
  }
  'job.returned': {
    minion: MinionBrief
    run: { jid: string; fun: NewEvent['fun']; retcode: number | undefined; success: boolean }
    /** The feed's next reader stores its event. */
    deferred?: boolean
  }
  /** Its key, category or grains are no longer what they were. */
  'minion.changed': { minionId: string }
  /** `before` is from before this contact. `checkIn` is how often it will be in contact from now on. */
  'minion.contact': { minion: Minion; before: Seen | undefined; checkIn?: number | undefined }
  'minion.highstate': { minionId: string; good: boolean }
  'minion.checks': { minionId: string }
  'minion.packages': { minionId: string }
  'minion.presence': { minion: MinionBrief; connected: boolean }
  'minion.started': { minion: MinionBrief }
  /** Opens an alert on the schedule or the environment's reactor of this name. `summary` holds no secret. */
  'trouble.found': {
    kind: AutomationKind
    name: string
    summary: string
    jid?: string | undefined
    /** Keys that are limited to this category see the alert too. */
    category?: string | undefined
  }
  /** Resolves that alert. It costs one read if there is none. */
  'trouble.ended': { kind: AutomationKind; name: string; resolution: string }
}

/** Pass the whole `Tenant` where it is at hand, here and in `by`, so that a subscriber need not read it. */
type Catalogue = Actions & { [Type in keyof Facts]: Facts[Type] & { tenant: { id: string } } }

/** Names an occurrence, so that recording it again adds nothing. */
interface Identity {
  /** Unique among occurrences of its type, and the same on every try. It holds no `#`. */
  id: string
  /** The keys of audit entries and of the feed's events hold this too. */
  at: number
  /** Its place on the first try, where a repeat may be recorded together with other occurrences. */
  place?: number
}

export type Occurrence = {
  [Type in keyof Catalogue]: { type: Type; once?: Identity } & Catalogue[Type]
}[keyof Catalogue]

/** An occurrence as a subscriber gets it. `place` orders those that are recorded together. */
export type Recorded = Occurrence & Identity & { tenant: { id: string }; place: number }
