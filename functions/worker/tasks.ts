import { signInLinkTask } from '../../shared/access/members/mailed-links.ts'
import { feedTask } from '../../shared/advisories/feed.ts'
import { mailRoundTask } from '../../shared/alert-mail/round.ts'
import { mailRoundsTask } from '../../shared/alert-mail/start-rounds.ts'
import { mailNoticeTask } from '../../shared/alert-mail/subscriber.ts'
import { recipientTask } from '../../shared/alert-mail/task.ts'
import { autoFixTask } from '../../shared/alerts/auto-fix.ts'
import { reviewTask } from '../../shared/alerts/review.ts'
import { watchTask } from '../../shared/alerts/task.ts'
import { copyTask } from '../../shared/copies/copy.ts'
import { probeTask } from '../../shared/doctor/probes.ts'
import { jobTask } from '../../shared/jobs/task.ts'
import { thingTask } from '../../shared/minions/things.ts'
import { revokedOwnerTask } from '../../shared/nodegroups/revoked-owners.ts'
import { orderTask } from '../../shared/pillar/gateway/orders.ts'
import type { Tasks } from '../../shared/platform/tasks.ts'
import { collectRelease } from '../../shared/releases/collect.ts'
import { scheduleTask } from '../../shared/schedules/task.ts'
import { planTask } from '../../shared/ships/plan-task.ts'
import { shipTask } from '../../shared/ships/ship-task.ts'
import { deliveryTask, noticeTask, senderTask } from '../../shared/webhooks/tasks.ts'
import { rulesTask } from '../../shared/workflows/categories/rule-changes.ts'
import { minionTask } from '../../shared/workflows/minions/lifecycle.ts'
import { orchestrationTask } from '../../shared/workflows/orchestration/task.ts'
import { reactorTroubleTask } from '../../shared/workflows/reactor/alerts.ts'
import { reactionTask } from '../../shared/workflows/reactor/task.ts'
import { narrowingTask } from '../../shared/workflows/revocation/change-member.ts'
import { departureTask } from '../../shared/workflows/revocation/remove-member.ts'
import { tenantTask } from '../../shared/workflows/tenants/purge.ts'
import { recountTask } from '../../shared/workflows/tenants/recount.ts'

export const tasks: Tasks = {
  'auto-fix': autoFixTask,
  'collect-release': collectRelease,
  copy: copyTask,
  delivery: deliveryTask,
  departure: departureTask,
  feed: feedTask,
  job: jobTask,
  'mail-notice': mailNoticeTask,
  'mail-round': mailRoundTask,
  'mail-rounds': mailRoundsTask,
  minion: minionTask,
  narrowing: narrowingTask,
  notice: noticeTask,
  orchestration: orchestrationTask,
  'pillar-order': orderTask,
  plan: planTask,
  probe: probeTask,
  reaction: reactionTask,
  'reactor-trouble': reactorTroubleTask,
  recipient: recipientTask,
  recount: recountTask,
  review: reviewTask,
  'revoked-owner': revokedOwnerTask,
  rules: rulesTask,
  schedule: scheduleTask,
  sender: senderTask,
  ship: shipTask,
  'sign-in-link': signInLinkTask,
  tenant: tenantTask,
  thing: thingTask,
  watch: watchTask,
}
