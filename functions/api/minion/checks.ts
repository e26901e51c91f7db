import { CheckReport, reportChecks } from '../../../shared/minions/checks.ts'
import { Empty } from '../../../shared/schemas.ts'
import { done, route } from '../route.ts'

export const checkRoutes = {
  'PUT /minion/v1/checks': route(
    { permission: 'minion', summary: 'Report the status of every check', body: CheckReport, response: Empty },
    ({ deps, caller, body }) => done(reportChecks(deps, caller, body)),
  ),
}
