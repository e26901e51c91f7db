import { inParallel } from '../../batches.ts'
import type { Deps } from '../../deps.ts'
import { messageOf } from '../../errors.ts'
import { sha256 } from '../../hash.ts'
import { record } from '../../occurrences/record.ts'
import { queueTask } from '../../platform/tasks.ts'
import { listTenants } from '../../tenants/tenant.ts'
import { MINUTE, SECOND } from '../../time.ts'
import { isRegistry } from '../applications/ecosystems.ts'
import type { Feed } from '../feed.ts'
import { getText, type Index, putText, storeKey } from '../store.ts'
import { FeedError, Replaced } from './bytes.ts'
import { isUrl, openSource } from './source.ts'
import { BUDGET, type Budget, importStep, type Progress } from './step.ts'

/** The lease is longer than the worker may run, so a feed has one importer at a time. */
const LEASE = 150 * SECOND
/** How often a source is checked, in sweeps: for a URL on AWS, hourly. */
const SWEEPS = { url: 60, file: 3, failing: 5 }
const NOTHING: Progress = { releases: [], buckets: {}, names: [], entries: [] }

/** The feed's next state, and how long until it is next due. */
type Next = Partial<Feed> & { wait: number }

const sweeps = (deps: Deps, count: number): number => count * deps.settings.sweepSeconds * SECOND

/** Keeps a feed's index current, a step at a time. Readers see an index only once it is whole. */
export async function advanceFeed(deps: Deps, found: Feed, budget = BUDGET): Promise<void> {
  const feed = await deps.table.replace<Feed>({ ...found, due: { task: 'feed', at: deps.now() + LEASE } })
  if (!feed) return
  const { wait, ...change } = await (feed.untold === undefined ? update(deps, feed, budget) : tell(deps, feed)).catch(
    (error: unknown): Next => {
      if (error instanceof Replaced) return { wait: sweeps(deps, 1) }
      const reason = reasonOf(error)
      if (reason !== feed.error)
        deps.log.warn('an advisory feed cannot be imported', { feed: feed.distribution, reason })
      return { error: reason, wait: sweeps(deps, SWEEPS.failing) }
    },
  )
  const stored = await deps.table.replace<Feed>({ ...feed, ...change, due: { task: 'feed', at: deps.now() + wait } })
  if (wait === 0) await queueTask(deps, stored)
}

/** Errors of the system and of `fetch` may quote the path or the URL. */
function reasonOf(error: unknown): string {
  if (error instanceof FeedError) return error.message
  const { code, cause } = error as { code?: unknown; cause?: { code?: unknown } }
  const why = code ?? cause?.code ?? messageOf(error).replace(/\S*\/\S*/g, '…')
  return `it cannot be read (${why}); check what --advisories names`
}

async function update(deps: Deps, feed: Feed, budget: Budget): Promise<Next> {
  const { advisories: setting } = deps.settings
  if (!setting) return { wait: sweeps(deps, SWEEPS.failing) }
  const { distribution } = feed
  const began = performance.now()
  const source = await openSource(deps.http, setting, distribution)
  try {
    // A large folder takes long to look through, so it is looked at less often.
    const period = sweeps(deps, isUrl(setting) ? SWEEPS.url : SWEEPS.file)
    const wait = Math.ceil(Math.max(period, Math.min(20 * (performance.now() - began), 10 * MINUTE)))
    const version = source.version && sha256(`${setting}\n${source.version}`)
    if (version && version === feed.version) return { checkedAt: deps.now(), error: undefined, wait }

    const before: Progress = feed.progress ? JSON.parse(await getText(deps, distribution, feed.progress)) : NOTHING
    await deleteUnused(deps, feed, before)
    const { progress, done } = await importStep(deps, distribution, before, await source.entries(), budget)
    const step = { progress: await putText(deps, distribution, JSON.stringify(progress)), error: undefined }
    if (!done) return { ...step, version: undefined, wait: step.progress === feed.progress ? sweeps(deps, 1) : 0 }

    const { releases, buckets, entries } = progress
    const records = entries.reduce((sum, entry) => sum + entry[2], 0)
    // A source that has nothing on the distribution clears none of its releases.
    const index = await putText(deps, distribution, JSON.stringify({ releases: records ? releases : [], buckets }))
    const unreadable = entries.reduce((sum, entry) => sum + entry[3], 0)
    const whole = { ...step, version, records, unreadable, checkedAt: deps.now() }
    return index === feed.index ? { ...whole, wait } : { ...whole, index, formerIndex: feed.index, untold: '', wait: 0 }
  } finally {
    await source.close()
  }
}

async function tell(deps: Deps, { untold: after, distribution: name }: Feed): Promise<Next> {
  const registry = isRegistry(name) ? name : undefined
  const { items, next } = await listTenants(deps, { after, limit: 200 })
  await inParallel(
    items.filter(({ ecosystems }) => !registry || ecosystems?.includes(registry)),
    async ({ id, status }) =>
      status === 'active' && record(deps, { type: 'advisories.changed', tenant: { id }, registry }),
  )
  return { untold: next, error: undefined, wait: next ? 0 : sweeps(deps, SWEEPS.file) }
}

/** Deletes the blobs that earlier steps replaced, and those that a step left behind when it died. */
async function deleteUnused(deps: Deps, feed: Feed, progress: Progress): Promise<void> {
  const { distribution } = feed
  const indexes = [feed.index, feed.formerIndex].filter((hash) => hash !== undefined)
  const live: Index[] = await inParallel(indexes, async (hash) => JSON.parse(await getText(deps, distribution, hash)))
  const used = new Set([
    feed.progress,
    ...indexes,
    ...[progress, ...live].flatMap((each) => Object.values(each.buckets)),
  ])
  const prefix = storeKey(distribution, '-').slice(0, -1)
  const unused: string[] = []
  for await (const { key } of deps.blobs.list(prefix)) if (!used.has(key.slice(prefix.length))) unused.push(key)
  await deps.blobs.delete(unused)
}
