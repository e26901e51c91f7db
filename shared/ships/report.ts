/** Gathers minions' outcomes, with those that agree in one group. */
import type { Deps } from '../deps.ts'
import { readCompilation, trialPlace } from '../minions/compiled-pillar.ts'
import { minionKey } from '../minions/minion.ts'
import { type Masking, secretsIn, valueMask, writtenIn } from './mask.ts'
import { type Outcome, plainOutcome } from './outcome.ts'
import { type Grant, Group } from './schemas.ts'

export interface Report {
  groups: Group[]
  grants: Grant[]
}

/** Of each status. With these, a report fits in one answer. */
const MAX_GROUPS = 20
const MAX_GRANTS = 200
const OTHERS = 'these differ in more ways than a report shows; plan again with a narrower target'
const ORDER = Group.shape.status.options

export const emptyReport = (): Report => ({ groups: [], grants: [] })

export function withOutcomes(before: Report, outcomes: [id: string, outcome: Outcome][]): Report {
  const { groups, grants } = structuredClone(before)
  const textOf = ({ status, errors, states, moreStates }: Omit<Group, 'minions'>) =>
    JSON.stringify([status, errors, states, moreStates])
  const byText = new Map(groups.map((group) => [textOf(group), group]))
  const byGrant = new Map(grants.map((grant) => [grant.text, grant]))
  for (const [id, outcome] of outcomes) {
    const isFull = () => [...byText.values()].filter(({ status }) => status === outcome.status).length >= MAX_GROUPS
    const { grants: _, ...shown } =
      byText.has(textOf(outcome)) || !isFull() ? outcome : plainOutcome(outcome.status, OTHERS)
    const group = byText.get(textOf(shown)) ?? { minions: [], ...shown }
    byText.set(textOf(shown), group)
    group.minions.push(id)
    for (const own of outcome.grants) {
      const text = byGrant.has(own) || byGrant.size < MAX_GRANTS ? own : 'more access than a report shows'
      const grant = byGrant.get(text) ?? { text, minions: [] }
      byGrant.set(text, grant)
      if (grant.minions.at(-1) !== id) grant.minions.push(id)
    }
  }
  return {
    groups: [...byText.values()].sort((a, b) => ORDER.indexOf(a.status) - ORDER.indexOf(b.status)),
    grants: [...byGrant.values()],
  }
}

/** Gives, for each minion, the mask of its usual pillar and of the one that it compiled for the plan `trial`. */
export async function masksFor(
  deps: Deps,
  tenant: string,
  release: string,
  trial?: string,
): Promise<(id: string) => Promise<Masking>> {
  const isWritten = await writtenIn(deps, tenant, release)
  return async (id) => {
    const minion = await deps.table.get(minionKey(tenant, id))
    const places = minion ? [{ tenant, minion }, ...(trial ? [trialPlace(deps, tenant, minion, trial)] : [])] : []
    const compiled = await Promise.all(places.map((place) => readCompilation(deps, place)))
    const secrets = compiled.flatMap((each) => (each ? secretsIn(each, isWritten) : []))
    return { mask: valueMask(secrets), isKnown: compiled.at(-1) !== undefined }
  }
}
