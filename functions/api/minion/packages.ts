import { reportPackages } from '../../../shared/advisories/packages.ts'
import { PackageReport } from '../../../shared/advisories/schemas.ts'
import { Empty } from '../../../shared/schemas.ts'
import { done, route } from '../route.ts'

export const packageRoutes = {
  'PUT /minion/v1/packages': route(
    {
      permission: 'minion',
      summary: 'Report the installed packages and the deployed applications',
      body: PackageReport,
      maxBody: 4 * 2 ** 20,
      response: Empty,
    },
    ({ deps, caller, body }) => done(reportPackages(deps, caller, body)),
  ),
}
