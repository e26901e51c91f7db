import { requireNoHolders } from '../../access/category-holders.ts'
import type { Caller } from '../../access/scope.ts'
import { BUILT_IN, categoryKey, categoryVersion, unknownCategory, viewOfCategory } from '../../categories/categories.ts'
import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import { requireVersion } from '../../if-version.ts'
import { isKnown } from '../../minions/minion.ts'
import { mutateWith } from '../../occurrences/record.ts'
import { shardsOf } from '../../platform/layout.ts'
import { firstFew } from '../../wording.ts'
import { changingRules } from './rule-changes.ts'

const NAMED = 5

/**
 * Deletes a category. The minions that its rule placed go through the other rules, and its stored pillar values are
 * detached.
 */
export async function deleteCategory(deps: Deps, caller: Caller, name: string, ifVersion?: number): Promise<void> {
  const tenant = caller.tenant.id
  if (BUILT_IN.has(name)) {
    const message = `${name} is built in; to keep minions out, close it and remove its rule`
    throw new MotherError(409, 'category_built_in', message)
  }
  const key = categoryKey(tenant, name)
  if (!(await deps.table.get(key))) throw unknownCategory(404, name)
  await refuseIfNamed(deps, tenant, name)
  await changingRules(deps, caller.tenant, () =>
    mutateWith(deps, key, (category, tell) => {
      if (!category) throw unknownCategory(404, name)
      requireVersion(`category ${name}`, categoryVersion(category), ifVersion)
      tell({ type: 'category.delete', by: caller, subject: name, detail: { was: viewOfCategory(name, category) } })
      return null
    }),
  )
}

/** Whatever still names the category would join a later one of the same name, and get its secrets. */
async function refuseIfNamed(deps: Deps, tenant: string, name: string): Promise<void> {
  const minions = await deps.table.all(shardsOf(tenant, 'minions'))
  const held = minions.filter((each) => isKnown(each) && each.category === name && each.categorySource !== 'rule')
  if (held.length) {
    const ids = held.map(({ id }) => id)
    const some = firstFew(ids, NAMED)
    throw new MotherError(
      409,
      'category_in_use',
      `category ${name} holds ${some}; move them first; see \`mother minion set\``,
    )
  }
  await requireNoHolders(deps, tenant, name, 'delete')
}
