/** Finds all that a key, rule or member made, and all that those made in turn. */

import { apiKeys, type Grant } from '../../access/api-keys.ts'
import { hasEnded } from '../../access/authenticate.ts'
import type { Made } from '../../access/maker.ts'
import { listMembers, providerKey } from '../../access/members/member.ts'
import { oidcRules } from '../../access/oidc-rules.ts'
import type { DutyView, MadeView, Scope } from '../../access/schemas.ts'
import { type Caller, hasRole, isOwner, isWithin, seesCategory } from '../../access/scope.ts'
import { liveTokens, type Token } from '../../access/tokens.ts'
import { actorOf } from '../../audit/audit.ts'
import { inParallel } from '../../batches.ts'
import type { Deps } from '../../deps.ts'
import { iso } from '../../time.ts'
import { listWebhooks, webhookView } from '../../webhooks/webhooks.ts'
import { firstFew } from '../../wording.ts'

export interface Candidate extends Made {
  kind: MadeView['kind']
  id: string
  name: string
  createdAt: number
  works: boolean
  /** Of what work can run as. */
  scope?: Scope
  /** Whether an admin of this scope may revoke it, or else whether anyone of this scope could hold it. */
  isWithin(scope: Scope, purpose?: 'to hold'): boolean
  /** It serves the whole tenant, and outlasts the member who made it: a member who has joined, or the provider. */
  shared?: boolean
}

const CREATED: Record<string, string> = {
  apikey: 'apikey.create',
  token: 'token.create',
  oidc: 'oidc.add',
  webhook: 'webhook.add',
}

export function madeView({ kind, id, name, createdAt, createdBy }: Candidate): MadeView {
  return { kind, id, name, createdAt: iso(createdAt), createdBy: createdBy ?? null }
}

/** Names the first few, for a message. */
export function summary(all: Pick<MadeView | DutyView, 'kind' | 'name'>[]): string {
  const names = all.map((each) => `${each.kind} ${each.name}${'id' in each ? ` (${each.id})` : ''}`)
  return firstFew(names, 5)
}

/**
 * Finds what still works, oldest first. The caller's own key, and all that it made, is left out, because it may be the
 * replacement for the key that is being revoked.
 */
export async function madeByKey(
  deps: Deps,
  caller: Caller,
  id: string,
  { keepsShared = false } = {},
): Promise<Candidate[]> {
  const all = await candidates(deps, caller)
  const spared = [caller.key, ...all.filter(({ shared }) => keepsShared && shared)].map((each) => each.id)
  return descendants(all, id, new Set(spared)).filter((each) => each.isWithin(caller.scope))
}

export const listMadeBy = async (deps: Deps, caller: Caller, id: string): Promise<MadeView[]> =>
  (await madeByKey(deps, caller, id)).map(madeView)

export const descendsFrom = (each: Candidate, makers: { id: string }[]): boolean =>
  makers.some(({ id }) => each.makers?.includes(id))

export const madeByAny = async (deps: Deps, caller: Caller, makers: { id: string }[]): Promise<Candidate[]> =>
  (await candidates(deps, caller)).filter((each) => each.works && descendsFrom(each, makers))

/**
 * `own` is what a member made and may still hold. `shared` is what goes on without them: the members whom they
 * invited, each of whom answers for what they made in turn, the provider, and the caller's key.
 */
export async function madeByMember(
  deps: Deps,
  caller: Caller,
  id: string,
): Promise<{ own: Candidate[]; shared: Candidate[] }> {
  const all = await candidates(deps, caller)
  const stays = (each: Candidate): boolean => each.shared === true || each.id === caller.key.id
  const found = descendants(all, id, new Set(all.filter(stays).map((each) => each.id)), { listsSpared: true })
  return { own: found.filter((each) => !stays(each)), shared: found.filter(stays) }
}

/** What still works of all that descends from `id`, other than through one that is spared. */
function descendants(all: Candidate[], id: string, spared: Set<string>, { listsSpared = false } = {}): Candidate[] {
  const makers = new Set([id])
  const found: Candidate[] = []
  // A maker is older than what it made, so one pass in this order finds every generation.
  for (const each of all.toSorted((a, b) => a.createdAt - b.createdAt)) {
    const nearest = each.makers?.find((maker) => makers.has(maker) || spared.has(maker))
    if (each.id === id || !nearest || !makers.has(nearest)) continue
    if (!spared.has(each.id)) makers.add(each.id)
    if (each.works && (listsSpared || !spared.has(each.id))) found.push(each)
  }
  return found
}

async function candidates(deps: Deps, caller: Caller): Promise<Candidate[]> {
  const tenant = caller.tenant.id
  const [keys, rules, members, provider, tokens, webhooks] = await Promise.all([
    apiKeys(deps, tenant),
    oidcRules(deps, tenant),
    listMembers(deps, tenant),
    deps.table.get(providerKey(tenant)),
    liveTokens(deps, tenant),
    listWebhooks(deps, tenant),
  ])
  const as = (
    kind: Candidate['kind'],
    { id, createdAt, createdBy, makers }: Made & Pick<Grant, 'id' | 'createdAt'>,
    name: string,
  ): Candidate => ({ kind, id, name, createdAt, createdBy, makers, works: true, isWithin: isOwner })
  const grant = (kind: Candidate['kind'], item: Grant): Candidate => ({
    ...as(kind, item, item.name),
    scope: item.scope,
    works: !hasEnded(deps, item),
    isWithin: (scope, purpose) => (kind === 'oidc' && !purpose ? isOwner(scope) : isWithin(item.scope, scope)),
  })
  const token = (item: Token): Candidate => ({
    ...as('token', item, item.category ?? ''),
    isWithin: (scope, purpose) =>
      seesCategory(scope, item.category) && (!purpose || (hasRole(scope, 'admin') && !scope.functions)),
  })
  return withMakers(deps, caller, [
    ...keys.map((key) => grant('apikey', key)),
    ...rules.map((rule) => grant('oidc', rule)),
    ...members.map((member) => ({ ...grant('member', member), shared: member.joinedAt !== undefined })),
    ...(provider ? [{ ...as('provider', provider, provider.issuer), shared: true }] : []),
    ...tokens.map(token),
    ...webhooks.map((webhook) => as('webhook', webhook, webhook.name ?? webhookView(webhook).url)),
  ])
}

/** An item of format 1 has no maker's id. The audit log has it; past the log's end, any earlier key of that name counts. */
function withMakers(deps: Deps, { tenant }: Caller, all: Candidate[]): Promise<Candidate[]> {
  return inParallel(all, async (each) => {
    if (each.makers) return each
    const actor = await actorOf(deps, tenant.id, CREATED[each.kind] ?? '', each)
    if (actor) return { ...each, createdBy: actor.name, makers: actor.id ? [actor.id] : [] }
    const namesakes = all.filter(
      ({ kind, name, createdAt }) => kind !== 'token' && name === each.createdBy && createdAt < each.createdAt,
    )
    return { ...each, makers: namesakes.map(({ id }) => id) }
  })
}
