import type { Deps } from '../deps.ts'
import { readManifests } from './contents.ts'
import { type Change, diffManifests } from './diff.ts'
import { minionsReading } from './minions-reading.ts'
import type { Effect, Move } from './schemas.ts'

/** It names pillar's files, so it is for a key that may push there. */
export async function changesBetween(deps: Deps, tenant: string, from: string | null, to: string): Promise<Change[]> {
  return diffManifests(
    from ? await readManifests(deps, tenant, from) : undefined,
    await readManifests(deps, tenant, to),
  )
}

/** Adds what a move of the pointer means: the files that differ, and the minions that have yet to apply them. */
export async function withEffect<T extends Move>(deps: Deps, tenant: string, move: T): Promise<T & Effect> {
  const [{ minions }, changes] = await Promise.all([
    minionsReading(deps, tenant, move.environment),
    move.changed ? changesBetween(deps, tenant, move.previous, move.release) : [],
  ])
  return { ...move, readers: minions.length, changes }
}
