import * as z from 'zod'
import { assignMinion } from '../../../shared/inventory/assign.ts'
import { getMinion, listMinions, showMinion } from '../../../shared/inventory/inventory.ts'
import { MinionChange, MinionQuery, MinionView } from '../../../shared/inventory/schemas.ts'
import { CheckView, listChecks } from '../../../shared/minions/checks.ts'
import { MinionId, pageOf } from '../../../shared/schemas.ts'
import { route } from '../route.ts'

const params = z.object({ id: MinionId })

export const minionRoutes = {
  'GET /v1/minions': route(
    {
      permission: 'read',
      summary: 'List accepted minions, by any target, with no job sent',
      query: MinionQuery,
      response: pageOf(MinionView),
    },
    ({ deps, caller, query }) => listMinions(deps, caller, query),
  ),
  'GET /v1/minions/{id}': route(
    {
      permission: 'read',
      summary: 'Read a minion, with all its grains',
      params,
      query: z.object({
        tags: z.literal('all').optional().describe('Tag the grains that plain JSON would alter, such as a whole float'),
      }),
      response: MinionView,
    },
    ({ deps, caller, params, query }) => showMinion(deps, caller, params.id, query.tags === 'all'),
  ),
  'GET /v1/minions/{id}/checks': route(
    {
      permission: 'read',
      summary: "List a minion's checks, as it last reported them",
      description: 'A job of `mother.checks` runs them now.',
      params,
      response: pageOf(CheckView),
    },
    async ({ deps, caller, params }) => ({
      items: await listChecks(deps, caller.tenant.id, await getMinion(deps, caller, params.id)),
    }),
  ),
  'PATCH /v1/minions/{id}': route(
    {
      permission: 'admin',
      summary: "Assign a minion's category, labels or contact",
      params,
      body: MinionChange,
      response: MinionView,
    },
    async ({ deps, caller, params, body }) => {
      await assignMinion(deps, caller, params.id, body)
      return showMinion(deps, caller, params.id)
    },
  ),
}
