import * as z from 'zod'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { sha256 } from '../hash.ts'
import { type Compilation, readCompilation, saveCompilation, trialPlace } from '../minions/compiled-pillar.ts'
import { type MinionCaller, motherGrain } from '../minions/minion.ts'
import { usableNodegroups } from '../nodegroups/check.ts'
import { currentReleases, openPin } from '../releases/pins.ts'
import { withOwnEnvironment } from '../releases/reading.ts'
import { toTagged } from '../salt/values.ts'
import { assemblePillar } from './assemble.ts'
import { factsOf } from './facts.ts'
import { REQUEST_WAITS } from './gateway/ask.ts'
import { sourceOf } from './source.ts'

export const PillarRequest = z.object({
  pin: z.string().max(20_000),
  pillarenv: z.string().max(255).nullish(),
  saltenv: z.string().max(255).nullish(),
  have: z.string().max(100).nullish(),
})

export const PillarReply = z.object({
  hash: z.string(),
  pillar: z.unknown().optional().describe('Left out when `have` is still its hash'),
  followsSaltenv: z.literal(true).optional().describe('Another `saltenv` may give another pillar'),
  nodegroups: z.array(z.string()),
  allNodegroups: z.array(z.string()).describe('Every shared group that a top file may name'),
  mother: z.record(z.string(), z.unknown()),
})

/**
 * A minion's own pillar.
 *
 * @example const { pillar, hash } = await servePillar(deps, caller, { pin, have: lastHash })
 */
export async function servePillar(
  deps: Deps,
  { tenant, minion }: Pick<MinionCaller, 'tenant' | 'minion'>,
  { pin, have, ...asked }: z.infer<typeof PillarRequest>,
): Promise<z.infer<typeof PillarReply>> {
  const known = await factsOf(deps, tenant, minion)
  const reader = { tenant: tenant.id, minion: minion.id, category: minion.category, environments: known.environments }
  const { releases, own, trial } = await openPin(deps, pin, reader)
  const facts = withOwnEnvironment(known, own)
  const source = await sourceOf(deps, facts, releases, asked)
  // The run began before a move or a first push. It must not go on with a part of its pillar.
  const read = source.merged && !source.merged.pillarenv ? facts.environments : [source.environment]
  const unpinned = read.filter((name) => !Object.hasOwn(releases, name))
  const current = unpinned.length ? await currentReleases(deps, tenant.id) : {}
  const missed = unpinned.find((name) => Object.hasOwn(current, name))
  if (missed) {
    const message = `this run began before ${minion.id} could read the environment ${missed}; run it again`
    throw new MotherError(410, 'pin_invalid', message)
  }
  const place = trial ? trialPlace(deps, tenant.id, minion, trial) : { tenant: tenant.id, minion, other: source.other }
  const last = await readCompilation(deps, place)
  // Each run has a pin of its own.
  const asker = { id: pin, until: deps.now() + REQUEST_WAITS }
  const assembled = await assemblePillar(deps, facts, source, { last, asker, releases })
  const { compiled, cache, scopes, pillar, groups, gateway, followsSaltenv } = assembled
  const compilation: Compilation = {
    format: 1,
    placement: minion.placement,
    ...cache,
    files: compiled.pillar,
    values: scopes.map(({ values }) => values),
  }
  // What a gateway compiled is never used as a cache, so only the pillar that `I@` targets read is kept.
  // A plan's is kept apart, to tell which values its report must mask.
  const isNeeded = !source.other || (!gateway && !trial)
  if (isNeeded && JSON.stringify(compilation) !== JSON.stringify(last)) await saveCompilation(deps, place, compilation)

  const tagged = toTagged(pillar)
  const hash = sha256(JSON.stringify(tagged))
  return {
    hash,
    pillar: hash === have ? undefined : tagged,
    followsSaltenv: followsSaltenv || undefined,
    nodegroups: groups,
    allNodegroups: usableNodegroups(facts.nodegroups),
    mother: motherGrain(tenant, minion),
  }
}
