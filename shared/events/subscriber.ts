import { isLate, type Subscriber } from '../occurrences/subscriber.ts'
import { feedItem, standInFor } from './feed.ts'
import { saltEventOf } from './salt-event.ts'

export const feedSubscriber: Subscriber = (deps, occurrence) => {
  const event = saltEventOf(occurrence)
  if (!event || (occurrence.type === 'job.returned' && occurrence.deferred)) return []
  const item = feedItem(occurrence, event)
  if (!isLate(deps, occurrence)) return [{ create: item }]
  // Watchers' cursors may have passed the time when it happened, so one that is still missing is filed under the present.
  const moved = feedItem({ ...occurrence, at: deps.now() }, event)
  return [{ create: standInFor(item, moved), also: moved }]
}
