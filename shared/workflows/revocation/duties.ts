/** The standing work that runs as a member or a key, and its hand-over to whoever removes them. */
import { commonScope } from '../../access/confine.ts'
import type { DutyView, Scope } from '../../access/schemas.ts'
import { type Caller, limitOf, type Principal } from '../../access/scope.ts'
import { inParallel } from '../../batches.ts'
import { creationTimesOf } from '../../categories/categories.ts'
import type { Deps } from '../../deps.ts'
import { commitWith } from '../../occurrences/record.ts'
import { AGAIN, despiteContention } from '../../platform/contention.ts'
import type { Item } from '../../platform/items.ts'
import { partitionKey } from '../../platform/layout.ts'
import { listEnvironments } from '../../releases/environments.ts'
import { reactorKeyOf } from '../../releases/reactor-key.ts'

/** By id, the scopes of the members and keys that are leaving. */
export type Leavers = Map<string, Scope>

export const leaversIn = (made: { id: string; scope?: Scope | undefined }[]): Leavers =>
  new Map(made.flatMap(({ id, scope }) => (scope ? [[id, scope]] : [])))

interface Duty extends DutyView {
  from: string
  /** Its item as it is once handed over. */
  next: Item
  /** An environment whose reactor would run as a leaver only after a rollback. */
  dormant?: boolean
}

async function dutiesOf(deps: Deps, heir: Caller, leavers: Leavers): Promise<Duty[]> {
  const { id: tenant, reactorTags = {} } = heir.tenant
  const [schedules, categories, environments] = await Promise.all([
    deps.table.all(partitionKey(tenant, 'schedules')),
    deps.table.all(partitionKey(tenant, 'categories')),
    listEnvironments(deps, tenant),
  ])
  const present = creationTimesOf(categories)
  const leaves = (key: Principal | undefined): key is Principal => key !== undefined && leavers.has(key.id)
  // A schedule for `*` that was set from staging must not reach production because its heir does.
  function inherited(key: Principal): Principal {
    const had = leavers.get(key.id)
    if (!had) return key
    const { kind, id, name } = heir.key
    const groupsOf = key.groupsOf ?? { id: key.id, name: key.name }
    const atMost = commonScope(had, limitOf(key, present) ?? had)
    const categoriesSince = present.filter(([category]) => atMost.categories?.includes(category))
    return { ...key, kind, id, name, groupsOf, atMost, categoriesSince }
  }

  const duties: Duty[] = []
  for (const schedule of schedules.filter(({ key }) => leaves(key))) {
    const next = { ...schedule, key: inherited(schedule.key), login: undefined }
    duties.push({ kind: 'schedule', name: schedule.name, from: schedule.key.name, next })
  }
  for (const category of categories) {
    if (!category.autoFix || !leaves(category.autoFixBy)) continue
    const next = { ...category, autoFixBy: inherited(category.autoFixBy) }
    duties.push({ kind: 'auto-fix', name: category.sk, from: category.autoFixBy.name, next })
  }
  for (const environment of environments) {
    const { name, history } = environment
    const from = history.map(({ key }) => key).find(leaves)?.name
    if (from === undefined) continue
    const next = { ...environment, history: history.map((each) => ({ ...each, key: each.key && inherited(each.key) })) }
    const dormant = !Object.hasOwn(reactorTags, name) || !leaves(reactorKeyOf(environment))
    duties.push({ kind: 'reactor', name, from, next, dormant })
  }
  return duties
}

export async function listDuties(deps: Deps, heir: Caller, leavers: Leavers): Promise<DutyView[]> {
  return (await dutiesOf(deps, heir, leavers)).flatMap(({ kind, name, dormant }) => (dormant ? [] : [{ kind, name }]))
}

export function handOver(deps: Deps, heir: Caller, leavers: Leavers): Promise<void> {
  return despiteContention(async () => {
    const outcomes = await inParallel(await dutiesOf(deps, heir, leavers), ({ kind, name, from, next }) =>
      commitWith(deps, [{ replace: next }], {
        type: 'member.hand-over',
        by: heir,
        subject: `${kind} ${name}`,
        detail: { from },
      }),
    )
    return outcomes.every(({ ok }) => ok) ? undefined : AGAIN
  })
}
