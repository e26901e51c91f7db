import { mailSubscriber } from '../alert-mail/subscriber.ts'
import { alertSubscriber } from '../alerts/subscriber.ts'
import { auditSubscriber } from '../audit/subscriber.ts'
import { feedSubscriber } from '../events/subscriber.ts'
import { nodegroupSubscriber } from '../nodegroups/revoked-owners.ts'
import type { Subscriber } from '../occurrences/subscriber.ts'
import { webhookSubscriber } from '../webhooks/subscriber.ts'
import { reactorSubscriber } from './reactor/subscriber.ts'

/** All who hear of occurrences. `Deps` carries the list, so that what records one imports none of them. */
export const subscribers: Subscriber[] = [
  auditSubscriber,
  feedSubscriber,
  webhookSubscriber,
  mailSubscriber,
  alertSubscriber,
  nodegroupSubscriber,
  reactorSubscriber,
]
