import type { Deps } from '../deps.ts'
import type { Item, Key } from '../platform/items.ts'
import { systemKey } from '../platform/layout.ts'
import { queueTask, type Task } from '../platform/tasks.ts'
import { iso } from '../time.ts'
import { REGISTRIES, type Registry } from './applications/ecosystems.ts'
import { DISTRIBUTIONS, type Distribution } from './distributions.ts'
import type { FeedView } from './schemas.ts'

export type FeedName = Distribution | Registry
const FEEDS = [...(Object.keys(DISTRIBUTIONS) as Distribution[]), ...REGISTRIES]

/** How far a feed's import has got. It exists once a minion has needed it. */
export interface Feed extends Item {
  distribution: FeedName
  /** The blobs of the index in use, and of the one before, which readers may still hold. */
  index?: string | undefined
  formerIndex?: string | undefined
  /** The blob that says what the index was made from, and how far the next one has got. */
  progress?: string | undefined
  /** Identifies the state of the source at its last complete import. */
  version?: string | undefined
  records?: number
  unreadable?: number
  checkedAt?: number
  error?: string | undefined
  /** The tenants past this cursor have yet to review their minions against the index. */
  untold?: string | undefined
}

/** The importer is large and seldom needed, so it is loaded only here. */
export const feedTask: Task<Feed> = async (deps, feed) => (await import('./import/task.ts')).advanceFeed(deps, feed)

export const feedKey = (name: FeedName): Key<Feed> => systemKey('feeds', 'feed', name)

/** No feed is fetched that no minion needs. The need is noted while feeds are off too, for when they are on. */
export async function needFeed(deps: Deps, distribution: FeedName): Promise<Feed | undefined> {
  const key = feedKey(distribution)
  const feed = await deps.table.get(key)
  if (feed) return feed
  await queueTask(deps, await deps.table.create<Feed>({ ...key, distribution, due: { task: 'feed', at: deps.now() } }))
  return undefined
}

export async function listFeeds(deps: Deps): Promise<FeedView[]> {
  const feeds = await deps.table.getMany(FEEDS.map(feedKey))
  return FEEDS.map((distribution, at) => {
    const { records = 0, unreadable = 0, checkedAt, error = null } = feeds[at] ?? {}
    return { distribution, status: statusOf(deps, feeds[at]), records, unreadable, checkedAt: iso(checkedAt), error }
  })
}

function statusOf(deps: Deps, feed: Feed | undefined): FeedView['status'] {
  if (!deps.settings.advisories) return 'off'
  if (!feed) return 'unused'
  return feed.error ? 'failing' : feed.index ? 'current' : 'importing'
}
