/** Reads what is known of a minion, and says which troubles it has and when that could next change. */

import { assess } from '../advisories/assess.ts'
import { describeOs, endOfLife, endsAt } from '../advisories/distributions.ts'
import { type Category, getCategory } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { messageOf } from '../errors.ts'
import { checksKey, checksOf } from '../minions/checks.ts'
import { type Conformity, conformityKey } from '../minions/conformity.ts'
import { type Minion, minionKey, type Seen, seenKey } from '../minions/minion.ts'
import { checkInFor } from '../minions/presence.ts'
import { ring } from '../minions/routes/ring.ts'
import { isMinion } from '../minions/routes/route.ts'
import { ownerOf } from '../platform/layout.ts'
import { confirmedUpSince, upSince } from '../platform/uptime.ts'
import { exists, tenantKey } from '../tenants/tenant.ts'
import { DAY, HOUR, iso, MINUTE, SECOND } from '../time.ts'
import { evaluateReports } from './automation.ts'
import { digestOf, fingerprintOf } from './digest.ts'
import { judgeGateway } from './gateway-away.ts'
import { isAutomation, KINDS } from './kinds.ts'
import { afterEvaluation, type Evaluation, remindAt, withoutFormerMutes } from './lifecycle.ts'
import { staleAt } from './staleness.ts'
import { judgeChecks } from './unhealthy.ts'
import type { Trouble, Watch } from './watch.ts'

interface Facts {
  now: number
  watch: Watch
  minion: Minion
  category: Category
  seen: Seen | undefined
  conformity: Conformity | undefined
  reachableSince: number
}

/** The diagnoses, and the time at which the clock alone could change them. */
interface Judged {
  diagnoses: Evaluation['diagnoses']
  until?: number
}

/**
 * Every watch is evaluated at least this often, in case something that it depends on has changed without an occurrence.
 */
const AT_LEAST = DAY
const STATES_IN_SUMMARY = 3

const minute = (time: number): string => `${iso(time).slice(0, 16).replace('T', ' ')} UTC`

/** Evaluates a minion's alerts. Gives its watch as it should now be, or nothing if that is no longer needed. */
export async function evaluateWatch(deps: Deps, watch: Watch): Promise<Watch | undefined> {
  const [id, now] = [ownerOf(watch), deps.now()]
  const [tenant, minion, seen, conformity, checks] = await deps.table.getMany([
    tenantKey(id),
    minionKey(id, watch.sk),
    seenKey(id, watch.sk),
    conformityKey(id, watch.sk),
    checksKey(id, watch.sk),
  ])
  if (!exists(tenant)) return undefined
  if (tenant.status !== 'active') return { ...watch, due: { task: 'watch', at: now + HOUR } }
  if (isAutomation(watch.sk)) return evaluateReports(watch, now)
  if (minion?.status !== 'accepted') {
    const diagnoses = Object.fromEntries(KINDS.map((kind) => [kind, { resolution: "the minion's key is gone" }]))
    return watch.alerts.length ? afterEvaluation(watch, { now, diagnoses, remindEvery: null }) : undefined
  }

  const [category, up] = await Promise.all([getCategory(deps, id, minion.category), upSince(deps)])
  const facts = { now, watch, minion, category, seen, conformity, reachableSince: Math.max(up, tenant.resumedAt ?? 0) }
  const { assessed, ...software } = await judgeSoftware(deps, id, facts)
  const judged: Judged[] = [
    await confirmSilence(deps, facts),
    software,
    { diagnoses: { 'minion.unhealthy': judgeChecks(checksOf(minion, checks), watch) } },
    isMinion(minion) ? judgeHighstate(facts) : await confirmAway(deps, facts),
  ]
  // A lower threshold reaches a minion at its next sync, so ask for one.
  if (minion.brokerId && seen?.connected && (seen.checkIn ?? 0) > checkInFor(minion, category)) {
    await ring(deps, id, [minion])
  }

  const { remindEvery } = category
  const next = afterEvaluation(withoutFormerMutes(watch, minion), {
    now,
    diagnoses: Object.assign({}, ...judged.map(({ diagnoses }) => diagnoses)),
    owner: { contact: minion.contact ?? null, category: minion.category ?? null },
    remindEvery,
  })
  const at = Math.min(
    now + AT_LEAST,
    ...judged.map(({ until = Infinity }) => until),
    ...next.alerts.map((alert) => remindAt(alert, remindEvery)),
  )
  return { ...next, assessed, reassess: undefined, due: { task: 'watch', at: Math.ceil(at) } }
}

async function confirmSilence(deps: Deps, facts: Facts): Promise<Judged> {
  const judged = judgeSilence(facts)
  if (!('summary' in (judged.diagnoses['minion.stale'] ?? {}))) return judged
  return judgeSilence({ ...facts, reachableSince: Math.max(facts.reachableSince, await confirmedUpSince(deps)) })
}

async function confirmAway(deps: Deps, facts: Facts): Promise<Judged> {
  const judged = judgeGateway(facts)
  if (!('summary' in (judged.diagnoses['gateway.away'] ?? {}))) return judged
  return judgeGateway({ ...facts, reachableSince: Math.max(facts.reachableSince, await confirmedUpSince(deps)) })
}

function judgeSilence({ now, watch, minion, category: { staleAfter }, seen, reachableSince }: Facts): Judged {
  const lastContact = Math.max(seen?.lastSeen ?? 0, watch.contactAt ?? 0, minion.enrolledAt, watch.since)
  const open = watch.alerts.find(({ kind }) => kind === 'minion.stale')
  const threshold = lastContact + (staleAfter ?? Infinity) * SECOND
  if (open && lastContact > Date.parse(open.detail.lastSeen ?? '')) {
    const diagnoses = { 'minion.stale': { resolution: 'the minion is in contact again', recovered: true } }
    return { diagnoses, until: threshold }
  }
  if (staleAfter === null || now < threshold) {
    return { diagnoses: { 'minion.stale': { resolution: "its category's threshold changed" } }, until: threshold }
  }
  // An outage puts off a new alert, but does not end an open one.
  if (open) return { diagnoses: {} }
  const at = staleAt({ seen, lastContact, reachableSince, staleAfter })
  // The minion's grace ends early if it is seen to disconnect, so it is evaluated again before then.
  if (now < at) return { diagnoses: {}, until: Math.min(at, now + Math.max(staleAfter / 3, 1) * SECOND) }
  const summary = `no contact since ${minute(lastContact)}`
  return { diagnoses: { 'minion.stale': { severity: 'high', summary, detail: { lastSeen: iso(lastContact) } } } }
}

function judgeHighstate({ now, watch, minion, category, conformity, reachableSince }: Facts): Judged {
  const { status, goodAt } = conformity ?? {}
  const after = (category.unconfiguredAfter ?? Infinity) * SECOND
  const threshold = Math.max(goodAt ?? 0, minion.enrolledAt, watch.since) + after
  // Results of scheduled runs wait on the minion during an outage, and need a moment to arrive.
  const at = Math.max(threshold, reachableSince + Math.min(after, 5 * MINUTE))
  const summary = goodAt ? `no good highstate since ${minute(goodAt)}` : 'it has never had a good highstate'
  const unconfigured = now < at ? undefined : { severity: 'medium' as const, summary, detail: { goodAt: iso(goodAt) } }
  const resolution = status ? `the last highstate was ${status}` : 'the minion was enrolled anew'
  return {
    diagnoses: {
      'minion.unconfigured':
        now < threshold ? { resolution: 'it had a good highstate, or its threshold changed' } : unconfigured,
      'minion.failing':
        conformity?.status === 'failing'
          ? statesTrouble('high', 'its last highstate failed', conformity)
          : { resolution },
      'minion.drifted':
        conformity?.status === 'drifted'
          ? statesTrouble('medium', 'a test highstate found changes to make', conformity)
          : { resolution },
    },
    until: now < at ? at : Infinity,
  }
}

function statesTrouble(severity: Trouble['severity'], what: string, { jid, drift }: Conformity): Trouble {
  const named = drift?.states.slice(0, STATES_IN_SUMMARY) ?? []
  const others = (drift?.total ?? 0) - named.length
  const which = drift ? `: ${named.join(', ')}${others ? ` and ${others} more` : ''}` : ''
  return { severity, summary: `${what}${which}`, detail: { jid, states: drift?.states } }
}

async function judgeSoftware(deps: Deps, tenant: string, facts: Facts): Promise<Judged & Pick<Watch, 'assessed'>> {
  const { now, watch, minion, category } = facts
  const of = [minion.enrolledAt, minion.grainsHash, category.minSeverity, category.ignoreUnfixed].join(' ')
  const diagnoses: Evaluation['diagnoses'] = {}
  let { assessed } = watch
  if (!assessed || watch.reassess || assessed.of !== of || now - assessed.at >= AT_LEAST / 2) {
    try {
      const assessment = await assess(deps, tenant, minion.id)
      const digest = digestOf(assessment, category)
      diagnoses['minion.vulnerable'] = digest
      assessed = {
        at: now,
        of,
        os: assessment.os,
        rebootRequired: assessment.rebootRequired,
        digest: fingerprintOf(digest),
        ecosystems: assessment.ecosystems,
      }
    } catch (error) {
      // Trouble with the index must not hold up the other kinds.
      deps.log.warn('could not assess a minion, and will try again', { minion: minion.id, error: messageOf(error) })
      return { diagnoses, assessed: undefined, until: now + 15 * SECOND }
    }
  }

  const [os, day, end] = [describeOs(assessed.os), endOfLife(assessed.os), endsAt(assessed.os)]
  diagnoses['minion.os_eol'] =
    now < end
      ? { resolution: `it now runs ${os}` }
      : { severity: 'high', summary: `${os} has had no security updates since ${day}`, detail: { os, endOfLife: day } }
  diagnoses['minion.reboot_required'] = assessed.rebootRequired
    ? { severity: 'medium', summary: 'upgraded packages take effect only after a reboot', detail: {} }
    : { resolution: 'it no longer needs a reboot' }
  return { diagnoses, assessed, until: now < end ? end : Infinity }
}
