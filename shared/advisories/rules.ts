import type { Caller } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { requireVersion } from '../if-version.ts'
import { mutateWith } from '../occurrences/record.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey, partitionKey } from '../platform/layout.ts'
import { reportedSpellings } from './packages.ts'
import { type NewRule, PackageName, type Rule, type RuleChange, type RuleView } from './schemas.ts'

export interface StoredRule extends Item {
  rule: Rule
  version?: number
}

const MAX_RULES = 200

const ruleKey = (tenant: string, name: string): Key<StoredRule> => itemKey(tenant, 'alertRules', name)
const settingsOf = (rule: Rule): string =>
  JSON.stringify([rule.package, rule.ecosystem, rule.below, rule.severity, rule.note])

const unknownRule = (name: string, remedy = 'see `mother alert rule list`'): MotherError =>
  new MotherError(404, 'rule_unknown', `there is no alert rule ${name}; ${remedy}`)

/** A rule's `package` never has a slash in an answer, as programs were promised. */
function viewOf({ rule, version = 1 }: StoredRule): RuleView {
  const [name = '', vendor] = rule.package.split('/').reverse()
  return { ...rule, package: name, ...(vendor && { vendor }), version }
}

export async function listRules(deps: Deps, tenant: string): Promise<RuleView[]> {
  return (await deps.table.all(partitionKey(tenant, 'alertRules'))).map(viewOf)
}

/** Creates the rule, or replaces it whole. */
export async function setRule(deps: Deps, caller: Caller, name: string, request: NewRule): Promise<RuleView> {
  if ((await listRules(deps, caller.tenant.id)).filter((other) => other.name !== name).length >= MAX_RULES) {
    throw new MotherError(409, 'too_many_rules', `a tenant has up to ${MAX_RULES} alert rules; delete some`)
  }
  const { ifVersion, ...settings } = request
  if (!settings.ecosystem) await refuseWrongCase(deps, caller.tenant.id, settings.package)
  return writeRule(deps, caller, { name, ifVersion }, () => ({ name, ...settings }))
}

/** Changes only the fields given. */
export async function changeRule(deps: Deps, caller: Caller, name: string, change: RuleChange): Promise<RuleView> {
  const { ifVersion, note, ecosystem: given, ...settings } = change
  const ecosystemOf = (before?: Rule): Rule['ecosystem'] =>
    given === undefined ? before?.ecosystem : (given ?? undefined)
  const stored = await deps.table.get(ruleKey(caller.tenant.id, name))
  if (settings.package && !ecosystemOf(stored?.rule)) await refuseWrongCase(deps, caller.tenant.id, settings.package)
  return writeRule(deps, caller, { name, ifVersion }, (before) => {
    if (!before) throw unknownRule(name, 'a new one needs both a package and a version')
    return {
      ...before,
      ...settings,
      ecosystem: ecosystemOf(before),
      note: note === undefined ? before.note : (note ?? undefined),
    }
  })
}

async function writeRule(
  deps: Deps,
  caller: Caller,
  { name, ifVersion }: { name: string; ifVersion: number | undefined },
  change: (before: Rule | undefined) => Rule,
): Promise<RuleView> {
  const key = ruleKey(caller.tenant.id, name)
  const stored = await mutateWith(deps, key, (before, tell) => {
    const rule = change(before?.rule)
    refuseUnmatchable(rule)
    const version = before ? viewOf(before).version : 0
    const differs = !before || settingsOf(before.rule) !== settingsOf(rule)
    requireVersion(`alert rule ${name}`, version, ifVersion, differs)
    tell({ type: 'alert-rule.set', by: caller, subject: name, detail: rule })
    return differs ? { ...key, rule, version: version + 1 } : before
  })
  if (!stored) throw unknownRule(name)

  return viewOf(stored)
}

function refuseUnmatchable({ package: name, ecosystem, below }: Rule): void {
  if (!ecosystem && !PackageName.safeParse(name).success) {
    const message = `${name} is no name of a system's package; for an application's, give its ecosystem too`
    throw new MotherError(400, 'rule_invalid', message)
  }
  if (ecosystem && !/^\d+(\.\d+)*([.-]?[a-z][a-z\d.]*)?$/i.test(below)) {
    throw new MotherError(400, 'rule_invalid', `${below} is no version in ${ecosystem}; give one such as 6.5.1`)
  }
}

async function refuseWrongCase(deps: Deps, tenant: string, given: string): Promise<void> {
  const spellings = await reportedSpellings(deps, tenant, given)
  const [known] = spellings
  if (!known || spellings.includes(given)) return
  const message = `minions report a package ${known}, and none named ${given}; write it as they do`
  throw new MotherError(409, 'package_case', message, { known })
}

export async function deleteRule(deps: Deps, caller: Caller, name: string, ifVersion?: number): Promise<void> {
  await mutateWith(deps, ruleKey(caller.tenant.id, name), (stored, tell) => {
    if (!stored) throw unknownRule(name)
    requireVersion(`alert rule ${name}`, viewOf(stored).version, ifVersion)
    tell({ type: 'alert-rule.delete', by: caller, subject: name, detail: { was: stored.rule } })
    return null
  })
}
