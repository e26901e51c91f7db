/** The pillar that an orchestration's Jinja reads. A master compiles one for its own id, and so does this. */
import { type Caller, whoIs } from '../access/scope.ts'
import { listCategories } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { MineQuery, readMineAsMaster } from '../inventory/mine.ts'
import type { Minion } from '../minions/minion.ts'
import { definitionsOf, storedNodegroups } from '../nodegroups/store.ts'
import type { Facts } from '../pillar/facts.ts'
import { renderFiles } from '../pillar/render-files.ts'
import { sourceOf } from '../pillar/source.ts'
import { dictOf, readValues } from '../pillar/values.ts'
import type { Access } from '../releases/access.ts'
import { unknownEnvironment } from '../releases/environments.ts'
import { currentReleases } from '../releases/pins.ts'
import { layOver } from '../rendering/lay-over.ts'
import { merge } from '../rendering/merge.ts'
import type { Gap, MineAnswer } from '../rendering/renderer.ts'
import { MASTER_MINION_ID } from '../salt/master-setting-names.ts'
import { fromTagged, isDict, type Json, type SaltDict, toTagged } from '../salt/values.ts'
import type { NewOrchestration } from './schemas.ts'

export interface MasterPillar {
  pillar: Json
  /** What the templates are refused, so that no default stands in for it. */
  gap?: Gap
  readMine?: boolean
}

/**
 * Only a key that could push to the environment is given its pillar, as it could read that anyway. Any other gets what
 * it sent, and a refusal for the rest. A pillar that does not compile likewise stops only the templates that read it.
 */
export async function masterPillar(
  deps: Deps,
  caller: Caller,
  access: Access,
  request: NewOrchestration,
  release: string | undefined,
): Promise<MasterPillar> {
  const { saltenv, pillarenv, pillar } = request
  const given = fromTagged(pillar) as SaltDict
  const facts = await masterFacts(deps, caller, pillarenv ?? saltenv)
  const environments = pillarenv ? [pillarenv] : facts.environments
  const entitled = environments.every(access.controls)
  const why = `${whoIs(caller.key)} may not read the pillar of ${environments.join(', ')}; give the value in pillar=, or use a key that may push there`
  const releases = { ...(await currentReleases(deps, caller.tenant.id)), ...(release && { [saltenv]: release }) }
  if (pillarenv && access.sees(pillarenv) && !Object.hasOwn(releases, pillarenv)) throw unknownEnvironment(pillarenv)

  let whole: SaltDict
  let readMine: boolean
  try {
    const [stored] = await readValues(deps, caller.tenant.id, [{ scope: 'tenant' }])
    const source = await sourceOf(deps, facts, releases, { pillarenv, saltenv })
    if (!source.release && Object.keys(releases).length > 0) {
      const empty = `nothing has been pushed to ${source.environment}, so it has no pillar; name another environment with saltenv=`
      return { pillar, gap: { why: empty } }
    }
    const membership = { nodegroups: [], stored: stored && [stored.values] }
    const ask = (question: string) => askMine(deps, caller, question)
    const { compiled, reads } = await renderFiles(deps, facts, source, membership, { reveal: entitled, ask })
    readMine = Object.keys(reads.mine).length > 0
    const laid = layOver(fromTagged(compiled.pillar) as SaltDict, dictOf(stored))
    if (laid.misfit) throw new MotherError(422, 'pillar_error', laid.misfit)
    whole = laid.dict
  } catch (error) {
    if (!(error instanceof MotherError) || error.code !== 'pillar_error') throw error
    const broken = `the pillar of ${MASTER_MINION_ID}, which an orchestration reads, does not compile: ${error.message}`
    return { pillar, gap: { why: entitled ? broken : why } }
  }
  if (entitled || whole.size === 0) return { pillar: toTagged(merge(whole, given)), readMine }
  if (!environments.every(access.sees)) return { pillar, gap: { why } }

  // A dict that was sent would be merged with the hidden one, so it is hidden too. Any other value replaces it.
  const hidden = [...whole].filter(([key, value]) => !given.has(key) || (isDict(value) && isDict(given.get(key))))
  const keys = new Set(hidden.map(([key]) => key))
  const shown = toTagged(new Map([...given].filter(([key]) => !keys.has(key))))
  return { pillar: shown, ...(keys.size > 0 && { gap: { keys: [...keys].map(toTagged), why } }) }
}

/** The master is in no category and no nodegroup. Where minions merge several environments' pillar, so does it. */
async function masterFacts(deps: Deps, { tenant }: Caller, environment: string): Promise<Facts> {
  const [categories, groups] = await Promise.all([listCategories(deps, tenant.id), storedNodegroups(deps, tenant.id)])
  const merging = categories.find((each) => each.mergeEnvironments && each.environments.includes(environment))
  return {
    tenant,
    minion: { id: MASTER_MINION_ID } as Minion,
    grains: new Map([['id', MASTER_MINION_ID]]),
    nodegroups: definitionsOf(groups),
    environments: merging?.environments ?? [environment],
    defaultEnvironment: environment,
    mergeEnvironments: !!merging,
    valuesIds: { category: undefined, nodegroups: new Map() },
  }
}

async function askMine(deps: Deps, caller: Caller, question: string): Promise<MineAnswer> {
  const query = MineQuery.safeParse(JSON.parse(question))
  if (!query.success) return { error: 'it takes a target, one or more functions, and a tgt_type that Salt has' }
  try {
    return { data: (await readMineAsMaster(deps, caller, query.data)) as Json }
  } catch (error) {
    if (error instanceof MotherError && error.status < 429) return { error: error.message }
    throw error
  }
}
