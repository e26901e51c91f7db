import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { isKnown, type MinionCaller, minionKey } from '../minions/minion.ts'
import { record } from '../occurrences/record.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey, shardsOf } from '../platform/layout.ts'
import { noteEcosystems } from './applications/in-use.ts'
import type { Applications, Package, PackageReport } from './schemas.ts'
import { compress, expand } from './store.ts'

export interface StoredPackages extends Item {
  /** A JSON list of `[name, version, source?, sourceVersion?, held?]`, gzipped, in Base64. */
  list: string
  /** `Applications` as JSON, gzipped, in Base64. Absent if the minion has not looked for any. */
  applications?: string | undefined
  rebootRequired: boolean
  reportedAt: number
  /** Identifies the machine that reported them, as several may have held the id in turn. */
  enrolledAt: number
}

type Packed = [name: string, version: string, source: string | 0, sourceVersion: string | 0, held?: 1]

const MAX_LIST_CHARACTERS = 350_000
const SAMPLE = 100

const packagesKey = (tenant: string, id: string): Key<StoredPackages> => itemKey(tenant, 'packages', id)

/** The minion repeats the request until both writes have been made. */
export async function reportPackages(
  deps: Deps,
  { tenant, minion }: Pick<MinionCaller, 'tenant' | 'minion'>,
  { packages, rebootRequired, applications }: PackageReport,
): Promise<void> {
  const packed = packages.map(({ name, version, source, sourceVersion, held }): Packed => {
    const origin = [source === name ? 0 : source, sourceVersion === version ? 0 : sourceVersion] as const
    return held ? [name, version, ...origin, 1] : [name, version, ...origin]
  })
  const list = (await compress(JSON.stringify(packed))).toString('base64')
  if (list.length > MAX_LIST_CHARACTERS) {
    throw new MotherError(
      413,
      'packages_too_large',
      'the package list may take 256 KB compressed; remove some packages',
    )
  }
  if (applications) await noteEcosystems(deps, tenant, applications.found)
  const key = packagesKey(tenant.id, minion.id)
  await deps.table.put<StoredPackages>({
    ...key,
    list,
    applications: applications && (await packApplications(applications, MAX_LIST_CHARACTERS - list.length)),
    rebootRequired,
    reportedAt: deps.now(),
    enrolledAt: minion.enrolledAt,
  })
  await record(deps, { type: 'minion.packages', tenant, minionId: minion.id })
}

/** What does not fit is left out and said to be, since a refusal would lose the system's packages too. */
async function packApplications(applications: Applications, room: number): Promise<string> {
  const packed = (await compress(JSON.stringify(applications))).toString('base64')
  if (packed.length <= room || applications.found.length === 0) return packed
  const found = applications.found.slice(0, Math.floor(applications.found.length * 0.75))
  const problems = ['its applications have more packages than are stored; leave some out with mother_application_skip']
  return packApplications({ found, problems }, room)
}

/** The stored list, and whether the machine that reported it still holds the id. */
async function findPackages(deps: Deps, tenant: string, id: string): Promise<[StoredPackages | undefined, boolean]> {
  const [stored, holder] = await deps.table.getMany([packagesKey(tenant, id), minionKey(tenant, id)])
  return [stored, isKnown(holder) && holder.enrolledAt === stored?.enrolledAt]
}

/**
 * Deletes the packages of a former holder of the id. The present holder's stay, because its replacement may yet fail
 * and it reports them only daily.
 */
export async function forgetPackages(deps: Deps, tenant: string, id: string): Promise<void> {
  const [stored, current] = await findPackages(deps, tenant, id)
  if (stored && !current) await deps.table.remove(stored)
}

export async function readPackages(
  deps: Deps,
  tenant: string,
  id: string,
): Promise<(PackageReport & { reportedAt: number }) | undefined> {
  const [stored, current] = await findPackages(deps, tenant, id)
  if (!stored || !current) return undefined
  const { rebootRequired, reportedAt } = stored
  const applications = stored.applications && JSON.parse(await expand(Buffer.from(stored.applications, 'base64')))
  return { packages: await unpack(stored), applications, rebootRequired, reportedAt }
}

async function unpack({ list }: StoredPackages): Promise<Package[]> {
  const packed: Packed[] = JSON.parse(await expand(Buffer.from(list, 'base64')))
  return packed.map(([name, version, source, sourceVersion, held]) => ({
    name,
    version,
    source: source || name,
    sourceVersion: sourceVersion || version,
    ...(held && { held: true }),
  }))
}

/** The ways in which a sample of the fleet spells this package or source, whatever the case. */
export async function reportedSpellings(deps: Deps, tenant: string, name: string): Promise<string[]> {
  const { items } = await deps.table.page(shardsOf(tenant, 'packages'), { limit: SAMPLE })
  const [wanted, found] = [name.toLowerCase(), new Set<string>()]
  for (const stored of items) {
    for (const each of await unpack(stored)) {
      for (const spelling of [each.name, each.source]) if (spelling.toLowerCase() === wanted) found.add(spelling)
    }
  }
  return [...found]
}
