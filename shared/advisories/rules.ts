import { requestReview } from '../alerts/review-request.ts'
import { audit } from '../audit/audit.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import type { Caller } from '../keys/scope.ts'
import type { Item } from '../platform/items.ts'
import { itemKey, partitionKey } from '../platform/layout.ts'
import type { RuleView } from './schemas.ts'

interface StoredRule extends Item {
  rule: RuleView
}

const MAX_RULES = 200

export async function listRules(deps: Deps, tenant: string): Promise<RuleView[]> {
  return (await deps.table.all<StoredRule>(partitionKey(tenant, 'alertRules'))).map(({ rule }) => rule)
}

export async function setRule(deps: Deps, caller: Caller, rule: RuleView): Promise<RuleView> {
  const tenant = caller.tenant.id
  if ((await listRules(deps, tenant)).filter(({ name }) => name !== rule.name).length >= MAX_RULES) {
    throw new MotherError(409, 'too_many_rules', `a tenant has up to ${MAX_RULES} alert rules; delete some`)
  }
  await deps.table.put<StoredRule>({ ...itemKey(tenant, 'alertRules', rule.name), rule })
  await audit(deps, caller, 'alert-rule.set', rule.name, rule)
  await requestReview(deps, tenant)
  return rule
}

export async function deleteRule(deps: Deps, caller: Caller, name: string): Promise<void> {
  const stored = await deps.table.get<StoredRule>(itemKey(caller.tenant.id, 'alertRules', name))
  if (!stored)
    throw new MotherError(404, 'rule_unknown', `there is no alert rule ${name}; see \`mother alert rule list\``)
  await deps.table.delete(stored)
  await audit(deps, caller, 'alert-rule.delete', name, { was: stored.rule })
  await requestReview(deps, caller.tenant.id)
}
