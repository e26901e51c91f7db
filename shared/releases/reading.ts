/** Decides which releases one minion reads in one run. */
import { awaitsEnvironment, type Category } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import type { Minion } from '../minions/minion.ts'
import { readEnvironments } from './environments.ts'
import { type Pin, type Releases, readableReleases, signPin } from './pins.ts'
import { releaseShippedTo } from './shipping.ts'

/** Marks a job of a plan or a ship. */
export interface Staged {
  environment: string
  /** It stands in for the environment's current release. */
  release?: string | undefined
  /** Set for a plan, whose runs set no conformity and whose pillar is not what `I@` targets read. */
  trial?: true | undefined
}

/** What a job's order says of releases. */
export interface Pinned {
  releases: Releases
  staged?: Staged | undefined
  /** Set if a ship may reach a minion before this job does. The job then applies what was shipped. */
  followsShips?: true | undefined
}

/** `staging` and `production` read `base` until their first release. A plan or a ship of that one must already read it. */
export function withOwnEnvironment<T extends Pick<Category, 'environments' | 'defaultEnvironment'>>(
  category: T,
  own: string | undefined,
): T {
  return own ? { ...category, environments: [own], defaultEnvironment: own } : category
}

async function shippedTo(deps: Deps, tenant: string, minion: Minion) {
  const { environments, locks } = await readEnvironments(deps, tenant)
  const shipped: Releases = {}
  for (const lock of locks) {
    const release = await releaseShippedTo(deps, tenant, lock, minion)
    if (release) shipped[lock.environment] = release
  }
  return { environments, shipped }
}

function pinOf(tenant: string, minion: Minion, category: Category, base: Releases, early: Releases): Pin {
  const name = minion.category ?? ''
  const own = Object.hasOwn(early, name) && awaitsEnvironment(name, category) ? name : undefined
  const releases = readableReleases({ ...base, ...early }, withOwnEnvironment(category, own).environments)
  return { tenant, minion: minion.id, releases, own }
}

/** What a run reads that the minion starts by itself. */
export async function currentPin(deps: Deps, tenant: string, minion: Minion, category: Category): Promise<Pin> {
  const { environments, shipped } = await shippedTo(deps, tenant, minion)
  const current = Object.fromEntries(environments.map(({ name, release }) => [name, release]))
  return pinOf(tenant, minion, category, current, shipped)
}

/** Signs what a job reads on this minion. */
export async function pinForJob(
  deps: Deps,
  tenant: string,
  minion: Minion,
  category: Category,
  { jid, createdAt, releases, staged, followsShips }: Pinned & { jid: string; createdAt: number },
): Promise<string> {
  const early: Releases = {}
  if (followsShips) {
    const { environments, shipped } = await shippedTo(deps, tenant, minion)
    for (const { name, release, shippedAt = 0 } of environments) if (shippedAt >= createdAt) early[name] = release
    Object.assign(early, shipped)
  }
  if (staged?.release) early[staged.environment] = staged.release
  return signPin(deps, { ...pinOf(tenant, minion, category, releases, early), trial: staged?.trial && jid })
}
