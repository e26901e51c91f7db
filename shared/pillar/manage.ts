import { audit } from '../audit/audit.ts'
import { getCategory, requireCategories } from '../categories/categories.ts'
import { parseRule } from '../categories/rules.ts'
import type { Deps } from '../deps.ts'
import { MotherError, messageOf, quoted } from '../errors.ts'
import { type Caller, hasRole, isOwner, notAllowed, seesCategory } from '../keys/scope.ts'
import { isKnown, type Minion, minionKey } from '../minions/minion.ts'
import { nodegroupsNamed } from '../nodegroups/store.ts'
import { partitionKey } from '../platform/layout.ts'
import type { Page } from '../platform/table.ts'
import { fromTagged, type SaltDict, type SaltValue, toTagged } from '../salt/values.ts'
import { parseTarget } from '../targeting/parse.ts'
import { iso } from '../time.ts'
import { forgeableTerm } from './check/forgeable.ts'
import { leaves, nest } from './merge.ts'
import type { StoredValue, ValueChange } from './schemas.ts'
import { changeValues, readValues, type ScopeValues, withoutValue, withValue } from './values.ts'
import { keyText, shown } from './view.ts'

const SCOPES_PER_PAGE = 100
/** With this, a page stays well inside a Lambda response. */
const PAGE_CHARACTERS = 1_000_000

/** Pillar steers what states do as root, so a key that is limited to some functions may neither set nor read it. */
export function requireSecrets(caller: Caller, what: string): void {
  if (!mayReadSecrets(caller.scope)) throw notAllowed(caller, what)
}

export const mayReadSecrets = (scope: Caller['scope']): boolean => hasRole(scope, 'admin') && !scope.functions

/** The category that all of a scope's minions are in, if there is one. */
async function categoryOf(deps: Deps, caller: Caller, scope: string): Promise<string | undefined> {
  const [kind, name = ''] = scope.split(':')
  if (kind !== 'minion') return kind === 'category' ? name : undefined
  const minion = await deps.table.get<Minion>(minionKey(caller.tenant.id, name))
  return isKnown(minion) ? minion.category : undefined
}

async function authorise(deps: Deps, caller: Caller, scope: string): Promise<void> {
  requireSecrets(caller, 'change pillar')
  if (!isOwner(caller.scope) && !seesCategory(caller.scope, await categoryOf(deps, caller, scope))) {
    throw notAllowed(caller, `change the pillar of ${scope}`)
  }
}

/** Refuses a scope that does not exist, and says who else could come by a secret stored there. */
async function examine(deps: Deps, { tenant }: Caller, scope: string): Promise<string[]> {
  const [kind, name = ''] = scope.split(':')
  if (kind === 'category') {
    await requireCategories(deps, tenant.id, [name])
    const { open, rule } = await getCategory(deps, tenant.id, name)
    if (open) return [`category ${name} is open: a minion whose token names no category can claim it, and get this`]
    const term = rule && forgeableTerm(parseRule(rule))
    return term
      ? [`the rule of category ${name} rests on ${quoted(term)}: a minion can claim that grain, and get this`]
      : []
  }
  if (kind === 'minion') {
    const known = isKnown(await deps.table.get<Minion>(minionKey(tenant.id, name)))
    return known ? [] : [`there is no minion ${name} yet: whichever enrols under this id gets this`]
  }
  if (kind !== 'nodegroup') return []
  const groups = await nodegroupsNamed(deps, tenant.id, [name])
  if (!groups.has(name)) {
    throw new MotherError(404, 'nodegroup_unknown', `there is no nodegroup ${name}; see \`mother nodegroup list\``)
  }
  const term = forgeableTerm(parseTarget({ tgt: name, tgtType: 'nodegroup' }, groups))
  return term ? [`nodegroup ${name} rests on ${quoted(term)}: any minion can claim that grain, and get this`] : []
}

/** `json` is tagged or plain. */
export async function setValue(
  deps: Deps,
  caller: Caller,
  scope: string,
  key: string,
  json: unknown,
): Promise<ValueChange> {
  await authorise(deps, caller, scope)
  const value = readable(key, json)
  const warnings = await examine(deps, caller, scope)
  const place = { tenant: caller.tenant.id, scope, by: caller.key.name }
  const changed = await changeValues(deps, place, (values) => withValue(values, key, value))
  if (changed) await audit(deps, caller, 'pillar.set', scope, { key })
  return { scope, key, changed, warnings }
}

function readable(key: string, json: unknown): SaltValue {
  try {
    const value = fromTagged(json)
    // It must also read back from under its key.
    fromTagged(toTagged(nest(key.split(':'), value)))
    return value
  } catch (error) {
    throw new MotherError(400, 'bad_value', messageOf(error))
  }
}

export async function unsetValue(deps: Deps, caller: Caller, scope: string, key: string): Promise<ValueChange> {
  await authorise(deps, caller, scope)
  const place = { tenant: caller.tenant.id, scope, by: caller.key.name }
  if (!(await changeValues(deps, place, (values) => withoutValue(values, key)))) {
    throw new MotherError(404, 'pillar_key_unknown', `${scope} stores no ${quoted(key)}; see \`mother pillar list\``)
  }
  await audit(deps, caller, 'pillar.unset', scope, { key })
  return { scope, key, changed: true, warnings: [] }
}

export async function listValues(
  deps: Deps,
  caller: Caller,
  { scope, after, reveal }: { scope?: string | undefined; after?: string | undefined; reveal: boolean },
): Promise<Page<StoredValue>> {
  const tenant = caller.tenant.id
  if (reveal) requireSecrets(caller, 'reveal pillar')
  const page: Page<ScopeValues> = scope
    ? { items: await readValues(deps, tenant, [scope]) }
    : await deps.table.page<ScopeValues>(partitionKey(tenant, 'pillarValues'), { after, limit: SCOPES_PER_PAGE })
  if (reveal) await audit(deps, caller, 'pillar.reveal', scope ?? 'all stored values')

  const items: StoredValue[] = []
  let characters = 0
  for (const stored of page.items) {
    if (caller.scope.categories && !seesCategory(caller.scope, await categoryOf(deps, caller, stored.scope))) continue
    const { scope, updatedAt, updatedBy } = stored
    for (const { path, value } of leaves(fromTagged(stored.values) as SaltDict)) {
      const item = { scope, key: keyText(path), value: shown(value, reveal), updatedAt: iso(updatedAt), updatedBy }
      items.push(item)
      characters += JSON.stringify(item).length
    }
    if (characters > PAGE_CHARACTERS && stored !== page.items.at(-1)) return { items, next: stored.sk }
  }
  return { items, next: page.next }
}
