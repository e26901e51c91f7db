/** Revokes an API key or an OIDC rule, and on request all that it made. */

import { keepAnAdmin } from '../../access/last-admin.ts'
import { logOutLinkedBy } from '../../access/members/log-out.ts'
import { deleteOidcRule, unknownRule } from '../../access/oidc-rules.ts'
import { revokeGrants } from '../../access/revoke-grants.ts'
import type { DutyView, MadeView, Revoked, RevokeQuery } from '../../access/schemas.ts'
import { type Caller, isWithin, seesCategory } from '../../access/scope.ts'
import { revokeToken } from '../../access/tokens.ts'
import { inParallel } from '../../batches.ts'
import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import { itemKey, partitionKey } from '../../platform/layout.ts'
import { deleteWebhook } from '../../webhooks/edit.ts'
import { handOver, leaversIn, listDuties } from './duties.ts'
import { type Candidate, descendsFrom, listMadeBy, madeByKey, madeView, summary } from './made-by.ts'

/** A key that is about to be revoked can still make another, so the search is repeated, this often at most. */
const MAX_ROUNDS = 10

const REMOVERS: Partial<Record<MadeView['kind'], typeof revokeToken>> = {
  token: revokeToken,
  oidc: deleteOidcRule,
  webhook: deleteWebhook,
}

type Revocable = Pick<MadeView, 'kind' | 'id'>

const UNKNOWN = {
  apikey: (id: string) =>
    new MotherError(404, 'apikey_unknown', `there is no API key ${id}; see \`mother apikey list\``),
  oidc: unknownRule,
}

const isUnknown = (error: unknown): boolean => error instanceof MotherError && error.status === 404

/** With `made: 'revoke'` it also takes the id of one that is gone already, so a revocation can be finished later. */
export async function revoke(
  deps: Deps,
  caller: Caller,
  { kind, id }: { kind: 'apikey' | 'oidc'; id: string },
  { made: wanted, members, force }: RevokeQuery,
): Promise<Revoked> {
  const withMade = wanted === 'revoke'
  const [key, rule] = await deps.table.getMany([
    itemKey(caller.tenant.id, 'apikeys', id),
    itemKey(caller.tenant.id, 'oidc', id),
  ])
  const target = kind === 'apikey' ? key : rule
  const findMade = () => madeByKey(deps, caller, id, { keepsShared: members === 'keep' })
  let left = withMade ? await findMade() : []
  if (target ? !isWithin(target.scope, caller.scope) : key || rule || left.length === 0) throw UNKNOWN[kind](id)
  const handedOver = await takeOverFromMembers(deps, caller, id, left, { members, force })

  // Keys and members go first and together, so that a refusal to lock the tenant out has changed nothing.
  await revokeGrants(deps, caller, [id, ...grantIds(left)], { force })
  if (rule) await deleteOidcRule(deps, caller, id)
  if (!withMade) {
    const kept = await listMadeBy(deps, caller, id)
    return { revoked: [], kept, handedOver, loggedOut: [], autoFixStopped: await autoFixesOf(deps, caller, [id]) }
  }

  const revoked: MadeView[] = []
  for (let round = 0; round < MAX_ROUNDS; round++) {
    await revokeMade(deps, caller, left, force)
    revoked.push(...left.map(madeView))
    left = await findMade()
    if (left.length === 0) break
  }
  const gone = [id, ...revoked.map((each) => each.id)]
  const loggedOut = await logOutLinkedBy(deps, caller, gone)
  const kept = await listMadeBy(deps, caller, id)
  return { revoked, kept, handedOver, loggedOut, autoFixStopped: await autoFixesOf(deps, caller, gone) }
}

/**
 * A first key has invited the whole team, and a stolen one the thief, so only the caller can say whether its members
 * go. If they do, their work is handed over as at any removal.
 */
async function takeOverFromMembers(
  deps: Deps,
  caller: Caller,
  id: string,
  made: Candidate[],
  { members, force }: Omit<RevokeQuery, 'made'>,
): Promise<DutyView[]> {
  const people = made.filter(({ kind, shared }) => kind === 'member' && shared)
  if (people.length === 0) return []
  const leavers = leaversIn(made.filter((each) => people.includes(each) || descendsFrom(each, people)))
  const handedOver = await listDuties(deps, caller, leavers)
  if (members !== 'remove') {
    const work = handedOver.length > 0 ? `, whose ${summary(handedOver)} would then run as you` : ''
    const message = `nothing was revoked, as that would remove ${summary(people)}${work}; say whether to remove or keep members`
    throw new MotherError(409, 'made_members', message, { members: people.map(madeView), handedOver })
  }
  if (handedOver.length > 0 && caller.key.id === id) {
    const message = `a key that revokes itself cannot take over its members' ${summary(handedOver)}; use another admin`
    throw new MotherError(409, 'self_removal', message)
  }
  await keepAnAdmin(deps, caller.tenant.id, [id, ...grantIds(made)], force)
  await handOver(deps, caller, leavers)
  return handedOver
}

export async function revokeMade(deps: Deps, caller: Caller, made: Revocable[], force: boolean): Promise<void> {
  await revokeGrants(deps, caller, grantIds(made), { force })
  await inParallel(made, async ({ kind, id }) => {
    await REMOVERS[kind]?.(deps, caller, id).catch((error) => isUnknown(error) || Promise.reject(error))
  })
}

/** The categories whose unattended fixes run as one of these keys or rules. */
async function autoFixesOf(deps: Deps, { tenant, scope }: Caller, ids: string[]): Promise<string[]> {
  const categories = await deps.table.all(partitionKey(tenant.id, 'categories'))
  return categories
    .filter(
      ({ sk, autoFix, autoFixBy }) => autoFix && autoFixBy && ids.includes(autoFixBy.id) && seesCategory(scope, sk),
    )
    .map(({ sk }) => sk)
}

const grantIds = (made: Revocable[]): string[] => made.flatMap(({ kind, id }) => (REMOVERS[kind] ? [] : [id]))
