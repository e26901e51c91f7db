import * as z from 'zod'
import { Jid } from '../../../shared/jobs/schemas.ts'
import { WatchQuery } from '../../../shared/orchestration/schemas.ts'
import { line, pageOf } from '../../../shared/schemas.ts'
import { startPlan } from '../../../shared/ships/plan.ts'
import {
  findPlan,
  findShip,
  listPlans,
  listShips,
  planDetail,
  shipDetail,
  shipView,
  waitFor,
} from '../../../shared/ships/read.ts'
import {
  NewPlan,
  NewShip,
  PlanDetail,
  PlanView,
  ShipDetail,
  ShipsQuery,
  ShipView,
} from '../../../shared/ships/schemas.ts'
import { cancelShip, startShip } from '../../../shared/ships/ship.ts'
import { SECOND } from '../../../shared/time.ts'
import { route } from '../route.ts'

const params = z.object({ id: Jid })

export const shipRoutes = {
  'POST /v1/plans': route(
    {
      permission: 'run',
      summary: "Make a test run of a draft or a release on an environment's minions",
      description: 'A draft is a push that is uploaded and not committed. This takes the right to push there.',
      headers: z.object({
        'idempotency-key': line(255).optional().describe('The same request with this key gets the same plan'),
      }),
      body: NewPlan,
      response: PlanDetail,
      status: 201,
    },
    async ({ deps, caller, body, headers }) =>
      planDetail(deps, caller, await startPlan(deps, caller, body, headers['idempotency-key'])),
  ),
  'GET /v1/plans': route(
    { permission: 'read', summary: 'List plans, newest first', query: ShipsQuery, response: pageOf(PlanView) },
    ({ deps, caller, query }) => listPlans(deps, caller, query),
  ),
  'GET /v1/plans/{id}': route(
    {
      permission: 'read',
      summary: "Show a plan's report, or wait for it",
      params,
      query: WatchQuery,
      response: PlanDetail,
    },
    async ({ deps, caller, params, query: { wait, cursor } }) =>
      planDetail(deps, caller, await waitFor(deps, await findPlan(deps, caller, params.id), wait * SECOND, cursor)),
  ),
  'POST /v1/ships': route(
    {
      permission: 'run',
      summary: "Roll a plan's release out, and make it current once every batch has passed its checks",
      description: "The ship has the plan's id, so a repeat gets the same ship.",
      body: NewShip,
      response: ShipDetail,
      status: 201,
    },
    async ({ deps, caller, body }) =>
      shipDetail(deps, caller, await startShip(deps, caller, await findPlan(deps, caller, body.plan), body.force)),
  ),
  'GET /v1/ships': route(
    { permission: 'read', summary: 'List ships, newest first', query: ShipsQuery, response: pageOf(ShipView) },
    ({ deps, caller, query }) => listShips(deps, caller, query),
  ),
  'GET /v1/ships/{id}': route(
    {
      permission: 'read',
      summary: 'Show a ship, or wait for it to change',
      params,
      query: WatchQuery,
      response: ShipDetail,
    },
    async ({ deps, caller, params, query: { wait, cursor } }) =>
      shipDetail(deps, caller, await waitFor(deps, await findShip(deps, caller, params.id), wait * SECOND, cursor)),
  ),
  'POST /v1/ships/{id}/cancel': route(
    {
      permission: 'run',
      summary: 'Start no further batch, and go back to the former release',
      params,
      response: ShipView,
    },
    async ({ deps, caller, params }) =>
      shipView(await cancelShip(deps, caller, await findShip(deps, caller, params.id))),
  ),
}
