import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import { MotherError, quoted } from '../errors.ts'
import { seal, unseal } from '../platform/seal.ts'
import { HOUR } from '../time.ts'
import { listEnvironments, readEnvironments, remembers } from './environments.ts'
import { GRACE, PIN_LIFE } from './limits.ts'
import { keepRelease, unknownRelease } from './releases.ts'

/** The release id of each environment. */
export type Releases = Record<string, string>

export interface Pin {
  tenant: string
  minion: string
  releases: Releases
  /** The run reads this environment alone, which its category will once a release has arrived there. */
  own?: string | undefined
  /** The id of the plan that the run is part of. */
  trial?: string | undefined
}

export async function currentReleases(deps: Deps, tenant: string): Promise<Releases> {
  return Object.fromEntries((await listEnvironments(deps, tenant)).map(({ name, release }) => [name, release]))
}

export function readableReleases(releases: Releases, environments: readonly string[]): Releases {
  return Object.fromEntries(Object.entries(releases).filter(([name]) => environments.includes(name)))
}

/**
 * The releases that a new job pins, kept from collection for any run claimed by `until`. A chosen `release` stands in
 * for the current one in `saltenv`, or else in every environment that it was pushed or promoted to, and nowhere else.
 */
export async function releasesForJob(
  deps: Deps,
  tenant: string,
  { release, saltenv }: { release?: string | undefined; saltenv?: string | undefined },
  until: number,
): Promise<{ releases: Releases; isShipping: boolean }> {
  const { environments, locks } = await readEnvironments(deps, tenant)
  const releases: Releases = Object.fromEntries(environments.map((found) => [found.name, found.release]))

  if (release !== undefined) {
    const holders = environments.filter((environment) => remembers(environment, release)).map(({ name }) => name)
    if (!holders.length) throw unknownRelease(release)
    if (saltenv !== undefined && !holders.includes(saltenv)) {
      throw new MotherError(
        409,
        'release_elsewhere',
        `release ${release} was never in the environment ${quoted(saltenv)}; promote it there first`,
      )
    }
    for (const name of saltenv === undefined ? holders : [saltenv]) releases[name] = release
  }

  // A current release is kept for GRACE after it is replaced, which spares most jobs a write.
  const needed = until + PIN_LIFE + HOUR
  const toKeep = needed > deps.now() + GRACE ? Object.values(releases) : release === undefined ? [] : [release]
  await inParallel([...new Set(toKeep)], (id) => keepRelease(deps, tenant, id, needed))
  return { releases, isShipping: locks.length > 0 }
}

/** The minion can read what it is given, so pass only its own `readableReleases`. */
export function signPin(deps: Deps, pin: Pin): Promise<string> {
  return seal(deps, 'pin', pin, deps.now() + PIN_LIFE)
}

/** The pinned releases that this minion may still read: its category may have changed since the pin was signed. */
export async function openPin(
  deps: Deps,
  pin: string,
  reader: { tenant: string; minion: string; category: string | undefined; environments: readonly string[] },
): Promise<Pin> {
  const opened = await unseal<Pin>(deps, 'pin', pin)
  if (opened?.tenant !== reader.tenant || opened.minion !== reader.minion) {
    throw new MotherError(410, 'pin_invalid', "this run's pin is over a day old or is not this minion's; run it again")
  }
  const own = opened.own === reader.category ? opened.own : undefined
  return { ...opened, own, releases: readableReleases(opened.releases, own ? [own] : reader.environments) }
}
