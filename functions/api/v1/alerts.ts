import * as z from 'zod'
import { assess, assessmentView } from '../../../shared/advisories/assess.ts'
import { listFeeds } from '../../../shared/advisories/feed.ts'
import { readPackages } from '../../../shared/advisories/packages.ts'
import { changeRule, deleteRule, listRules, setRule } from '../../../shared/advisories/rules.ts'
import {
  AssessmentView,
  FeedView,
  NewRule,
  PackagesView,
  RuleChange,
  RuleView,
} from '../../../shared/advisories/schemas.ts'
import { applyFix, testedPlan, testFix } from '../../../shared/alerts/fix.ts'
import { handleAlert } from '../../../shared/alerts/handle.ts'
import { alertView, getAlert, listAlerts } from '../../../shared/alerts/list.ts'
import { liftMute, listMutes } from '../../../shared/alerts/mutes.ts'
import {
  AlertAction,
  AlertId,
  AlertQuery,
  AlertView,
  FixApproval,
  FixTest,
  Kind,
  MuteView,
  NewFix,
  TestedFix,
} from '../../../shared/alerts/schemas.ts'
import { IfVersionQuery } from '../../../shared/if-version.ts'
import { getMinion } from '../../../shared/inventory/inventory.ts'
import { findJob, jobView } from '../../../shared/jobs/read.ts'
import { Jid, StartedJob } from '../../../shared/jobs/schemas.ts'
import { namedTargets } from '../../../shared/jobs/targets.ts'
import { Empty, MinionId, Name, PageQuery, pageOf } from '../../../shared/schemas.ts'
import { iso } from '../../../shared/time.ts'
import { RetryHeaders } from '../retry.ts'
import { done, route } from '../route.ts'

const alert = z.object({ id: AlertId })
const minion = z.object({ id: MinionId })
const rule = z.object({ name: Name })

export const alertRoutes = {
  'GET /v1/alerts': route(
    { permission: 'read', summary: 'List alerts, newest first', query: AlertQuery, response: pageOf(AlertView) },
    ({ deps, caller, query }) => listAlerts(deps, caller, query),
  ),
  'GET /v1/alerts/{id}': route(
    { permission: 'read', summary: 'Read an alert', params: alert, response: AlertView },
    async ({ deps, caller, params }) => alertView(await getAlert(deps, caller, params.id)),
  ),
  'PATCH /v1/alerts/{id}': route(
    {
      permission: 'run',
      summary: 'Acknowledge, snooze, mute or resume an alert',
      description: 'Muting, and changing a muted alert, need the admin role.',
      params: alert,
      body: AlertAction,
      response: AlertView,
    },
    ({ deps, caller, params, body }) => handleAlert(deps, caller, params.id, body),
  ),
  'GET /v1/mutes': route(
    {
      permission: 'read',
      summary: 'List the kinds of alert that are muted on each minion',
      query: PageQuery.pick({ after: true }),
      response: pageOf(MuteView),
    },
    ({ deps, caller, query }) => listMutes(deps, caller, query.after),
  ),
  'DELETE /v1/minions/{id}/mutes/{kind}': route(
    { permission: 'admin', summary: "Lift a minion's mute", params: minion.extend({ kind: Kind }), response: Empty },
    ({ deps, caller, params }) => done(liftMute(deps, caller, params.id, params.kind)),
  ),
  'POST /v1/fixes': route(
    {
      permission: 'run',
      summary: 'Start a test run that upgrades the packages of some alerts',
      description: 'The key must be allowed `state.single`.',
      headers: RetryHeaders,
      body: NewFix,
      response: FixTest,
      status: 201,
    },
    ({ deps, caller, body, headers }) => testFix(deps, caller, body, headers['idempotency-key']),
  ),
  'GET /v1/fixes/{jid}': route(
    {
      permission: 'run',
      summary: 'See what applying a finished test run would upgrade',
      params: z.object({ jid: Jid }),
      response: TestedFix,
    },
    async ({ deps, caller, params }) => ({ plan: await testedPlan(deps, await findJob(deps, caller, params.jid)) }),
  ),
  'POST /v1/fixes/{jid}/apply': route(
    {
      permission: 'run',
      summary: 'Roll out a fix to the minions where its test run found something to upgrade',
      description: 'Repeating the request gives the same job.',
      params: z.object({ jid: Jid }),
      body: FixApproval,
      response: StartedJob,
      status: 201,
    },
    async ({ deps, caller, params, body }) => {
      const job = await applyFix(deps, caller, await findJob(deps, caller, params.jid), body.rollout)
      const targets = await namedTargets(deps, job)
      return { ...jobView(job), minions: {}, cursor: '', done: false, targets }
    },
  ),
  'GET /v1/alert-rules': route(
    { permission: 'read', summary: "List the tenant's own rules on packages", response: pageOf(RuleView) },
    async ({ deps, caller }) => ({ items: await listRules(deps, caller.tenant.id) }),
  ),
  'PUT /v1/alert-rules/{name}': route(
    {
      permission: 'owner',
      summary: 'Count a package below a version as vulnerable',
      params: rule,
      body: NewRule,
      response: RuleView,
    },
    ({ deps, caller, params, body }) => setRule(deps, caller, params.name, body),
  ),
  'PATCH /v1/alert-rules/{name}': route(
    {
      permission: 'owner',
      summary: "Change some of a rule's fields",
      params: rule,
      body: RuleChange,
      response: RuleView,
    },
    ({ deps, caller, params, body }) => changeRule(deps, caller, params.name, body),
  ),
  'DELETE /v1/alert-rules/{name}': route(
    { permission: 'owner', summary: 'Delete a rule', params: rule, query: IfVersionQuery, response: Empty },
    ({ deps, caller, params, query }) => done(deleteRule(deps, caller, params.name, query.ifVersion)),
  ),
  'GET /v1/minions/{id}/packages': route(
    {
      permission: 'read',
      summary: 'Read the packages and applications that a minion last reported',
      params: minion,
      response: PackagesView,
    },
    async ({ deps, caller, params }) => {
      await getMinion(deps, caller, params.id)
      const report = await readPackages(deps, caller.tenant.id, params.id)
      return {
        packages: [],
        rebootRequired: false,
        ...report,
        applications: report?.applications ?? null,
        reportedAt: iso(report?.reportedAt),
      }
    },
  ),
  'GET /v1/minions/{id}/advisories': route(
    {
      permission: 'read',
      summary: "Match a minion's packages to advisories and rules",
      description: 'It includes what the category of the minion leaves out of alerts.',
      params: minion,
      response: AssessmentView,
    },
    async ({ deps, caller, params }) => {
      await getMinion(deps, caller, params.id)
      return assessmentView(await assess(deps, caller.tenant.id, params.id))
    },
  ),
  'GET /v1/advisory-feeds': route(
    { permission: 'read', summary: 'How current each feed of advisories is', response: pageOf(FeedView) },
    async ({ deps }) => ({ items: await listFeeds(deps) }),
  ),
}
