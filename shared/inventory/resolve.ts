import { type Caller, mayRun, seesCategory } from '../access/scope.ts'
import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { MotherError, quoted } from '../errors.ts'
import { type Minion, minionKey, type Seen, seenKey } from '../minions/minion.ts'
import { isAccepted } from '../minions/routes/route.ts'
import { nodegroupsNamed, ownerOfGroup } from '../nodegroups/store.ts'
import { getDense } from '../platform/dense-reads.ts'
import { shardsOf } from '../platform/layout.ts'
import { globPrefix } from '../salt/glob.ts'
import { type Expression, type Nodegroups, type Target, termsOf } from '../targeting/expression.ts'
import { type ReadData, selectMinions } from '../targeting/match.ts'
import { parseTarget } from '../targeting/parse.ts'
import { regexFor } from '../targeting/patterns.ts'
import { reachOf } from '../targeting/reach.ts'
import { groupsIn } from '../targeting/words.ts'
import type { Tenant } from '../tenants/tenant.ts'
import { fleetReader } from './fleet-data.ts'

const LONG_LIST = 1000

/** A `Caller`, or for a minion's own request just its tenant. */
type Asker = { tenant: Tenant } & Partial<Pick<Caller, 'key' | 'scope'>>

/**
 * The accepted minions that a target matches, in id order, and the ids in a list that have no accepted key. A minion
 * outside the asker's scope is given only when named outright, so that a job can refuse it. `listed` says that the
 * target is nothing but a list of ids, as `-L a,b` and `-C L@a,b` are. If it names at most `seenUpTo` ids, their
 * presence is read in the same call.
 *
 * @example const { minions, missing } = await resolveTarget(deps, caller, { tgt: 'web*', tgtType: 'glob' })
 */
export async function resolveTarget(
  deps: Deps,
  asker: Asker,
  target: Target,
  seenUpTo = 0,
): Promise<{ minions: Minion[]; missing: string[]; listed: boolean; seen: Map<string, Seen | undefined> }> {
  const expression = await readTarget(deps, asker, target)
  const { ids, prefixes } = reachOf(expression)
  const tenant = asker.tenant.id
  const keys = ids.map((id) => minionKey(tenant, id))
  const seenIds = ids.length <= Math.min(seenUpTo, LONG_LIST) ? ids : []
  const [read, ranges] = await Promise.all([
    ids.length > LONG_LIST
      ? getDense(deps.table, keys)
      : deps.table.getMany([...keys, ...seenIds.map((id) => seenKey(tenant, id))]),
    inParallel(prefixes, (prefix) => deps.table.all(shardsOf(tenant, 'minions'), { prefix })),
  ])
  const named = read.slice(0, ids.length) as (Minion | undefined)[]
  const seen = new Map(seenIds.map((id, at) => [id, read[ids.length + at] as Seen | undefined]))
  // A nodegroup's ids do not count, as a group may name a machine that is yet to enrol.
  const listed = groupsIn(target).length ? undefined : listedIds(expression)
  const candidates = [...named, ...ranges.flat()]
    .filter(isAccepted)
    .filter((minion) => listed || target.tgt === minion.id || seesMinion(asker, minion))
    .sort((a, b) => (a.id < b.id ? -1 : 1))
  const minions = await selectFrom(deps, asker.tenant, expression, candidates)
  if (!listed) return { minions, missing: [], listed: false, seen }

  const found = new Set(minions.map(({ id }) => id))
  const missing = listed.filter((id) => id && !found.has(id)).map(storable)
  return { minions, missing: [...new Set(missing)].sort(), listed: true, seen }
}

function listedIds(expression: Expression): string[] | undefined {
  if (expression.kind === 'list') return [...expression.ids]
  const parts = expression.kind === 'or' ? expression.operands.map((operand) => listedIds(operand)) : [undefined]
  return parts.every((ids) => ids !== undefined) ? parts.flat() : undefined
}

/**
 * Makes a missing id safe to keep in a table key. Text that could never be an id counts as missing too, so that ` b` in
 * `a, b` is noticed.
 */
function storable(text: string): string {
  return (text.length > 255 ? `${text.slice(0, 254)}?` : text).replace(/[^ -~]|#/g, '?')
}

/** Parses a target against the nodegroups as they are now. */
export async function readTarget(deps: Deps, asker: Asker, target: Target): Promise<Expression> {
  const nodegroups = await nodegroupsNamed(deps, asker.tenant.id, groupsIn(target), asker.key)
  const expression = parseTarget(target, nodegroups)
  if (termsOf(expression).some(({ kind }) => kind === 'pillar')) refusePillarProbe(asker, target, nodegroups)
  return expression
}

/** A minion whose match hangs on pillar that was never compiled is left out, also under `not`. */
export async function selectFrom(
  deps: Deps,
  tenant: Tenant,
  expression: Expression,
  minions: Minion[],
  read: ReadData<Minion> = fleetReader(deps, tenant, [expression]),
): Promise<Minion[]> {
  const undecided = new Set<Minion | undefined>()
  const matched = await selectMinions(expression, minions, regexFor(deps, tenant.id), async (kind, among) => {
    const dicts = await read(kind, among)
    for (const [at, dict] of dicts.entries()) if (!dict) undecided.add(among[at])
    return dicts
  })
  return matched.filter((minion) => !undecided.has(minion))
}

export const seesMinion = ({ scope }: Asker, { category }: Minion): boolean => !scope || seesCategory(scope, category)

/**
 * `I@password:a*`, asked often enough, reads a secret, so patterns are for keys that could read pillar anyway. A whole
 * value tests one guess, so it is for keys that can already make a minion do anything.
 */
function refusePillarProbe({ scope }: Asker, target: Target, nodegroups: Nodegroups): void {
  if (scope && mayRun(scope, 'pillar.items')) return
  // An admin wrote the shared groups, so only the asker's own terms count.
  const own = new Map([...nodegroups].map(([name, definition]) => [name, ownerOfGroup(name) ? definition : []]))
  for (const term of termsOf(parseTarget(target, own))) {
    if (term.kind !== 'pillar') continue
    if (!scope) {
      const message = `a minion may not target by pillar, as ${quoted(term.text)} does; use a grain or a shared nodegroup`
      throw new MotherError(400, 'bad_target', message, { term: term.text })
    }
    if (!mayRun(scope, 'state.apply') && !mayRun(scope, 'cmd.run')) {
      const message =
        'a pillar target tests a guess at a secret, so it takes a key that may run pillar.items, state.apply or cmd.run; use a shared nodegroup'
      throw new MotherError(403, 'not_allowed', message)
    }
    if (term.syntax === 'exact' || (term.syntax === 'glob' && globPrefix(term.path) === term.path)) continue
    throw new MotherError(
      403,
      'not_allowed',
      `${quoted(term.text)} matches pillar by pattern, which takes a key that may run pillar.items; give the whole value, or use a shared nodegroup`,
    )
  }
}
