import * as z from 'zod'
import { cursorAt, FeedEvent } from '../../../shared/events/feed.ts'
import { readEvents } from '../../../shared/jobs/deferred-events.ts'
import { WaitQuery } from '../../../shared/jobs/schemas.ts'
import { simplified } from '../../../shared/salt/tags.ts'
import { route } from '../route.ts'

export const eventRoutes = {
  'GET /v1/events': route(
    {
      permission: 'read',
      summary: 'Wait for events; repeat with the cursor',
      description: 'With no cursor the feed starts now, or `since` seconds ago. Events are kept for an hour.',
      query: WaitQuery.pick({ cursor: true, timeout: true, tags: true }).extend({
        since: z.coerce.number().min(0).max(3600).default(0),
      }),
      response: z.object({
        events: z.array(FeedEvent),
        cursor: z.string(),
        more: z.boolean().describe('More events are there already'),
      }),
    },
    async ({ deps, caller, query }) => {
      const from = query.cursor ?? cursorAt(deps.now() - Math.round(query.since * 1000))
      const { events, ...next } = await readEvents(deps, caller, from, query.timeout * 1000)
      return { events: query.tags ? events : (simplified(events) as FeedEvent[]), ...next }
    },
  ),
}
