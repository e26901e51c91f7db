import { cliDownloadRoutes } from './cli-download.ts'
import { consoleRoutes } from './console.ts'
import { libraryRoutes } from './library.ts'
import { mailPageRoutes } from './mail-pages.ts'
import { checkRoutes } from './minion/checks.ts'
import { compileRoutes } from './minion/compiles.ts'
import { minionCopyRoutes } from './minion/copies.ts'
import { minionFileRoutes } from './minion/files.ts'
import { frontedRoutes } from './minion/fronted.ts'
import { heldRoutes } from './minion/held.ts'
import { identityRoutes } from './minion/identity.ts'
import { installRoutes } from './minion/install.ts'
import { movingRoutes } from './minion/moving.ts'
import { packageRoutes } from './minion/packages.ts'
import { minionPillarRoutes } from './minion/pillar.ts'
import { workRoutes } from './minion/work.ts'
import { openapiRoutes } from './openapi.ts'
import type { RouteTable } from './route.ts'
import { saltApiRoutes } from './salt-api/routes.ts'
import { accessRoutes } from './v1/access.ts'
import { alertRoutes } from './v1/alerts.ts'
import { categoryRoutes } from './v1/categories.ts'
import { copyRoutes } from './v1/copies.ts'
import { doctorRoutes } from './v1/doctor.ts'
import { eventRoutes } from './v1/events.ts'
import { gatewayRoutes } from './v1/gateways.ts'
import { jobRoutes } from './v1/jobs.ts'
import { keyRoutes } from './v1/keys.ts'
import { loginRoutes } from './v1/logins.ts'
import { mailRoutes } from './v1/mail.ts'
import { memberRoutes } from './v1/members.ts'
import { minionRoutes } from './v1/minions.ts'
import { nodegroupRoutes } from './v1/nodegroups.ts'
import { oidcRoutes } from './v1/oidc.ts'
import { orchestrationRoutes } from './v1/orchestrations.ts'
import { overviewRoutes } from './v1/overview.ts'
import { pillarRoutes } from './v1/pillar.ts'
import { reactorRoutes } from './v1/reactor.ts'
import { releaseRoutes } from './v1/releases.ts'
import { scheduleRoutes } from './v1/schedules.ts'
import { shipRoutes } from './v1/ships.ts'
import { signInRoutes } from './v1/sign-in.ts'
import { targetRoutes } from './v1/targets.ts'
import { tenantRoutes } from './v1/tenants.ts'
import { tokenRoutes } from './v1/tokens.ts'
import { transferRoutes } from './v1/transfers.ts'
import { webhookRoutes } from './v1/webhooks.ts'

export const routes = {
  ...accessRoutes,
  ...categoryRoutes,
  ...copyRoutes,
  ...doctorRoutes,
  ...eventRoutes,
  ...gatewayRoutes,
  ...jobRoutes,
  ...keyRoutes,
  ...loginRoutes,
  ...memberRoutes,
  ...signInRoutes,
  ...minionRoutes,
  ...orchestrationRoutes,
  ...overviewRoutes,
  ...nodegroupRoutes,
  ...pillarRoutes,
  ...reactorRoutes,
  ...releaseRoutes,
  ...scheduleRoutes,
  ...shipRoutes,
  ...targetRoutes,
  ...tenantRoutes,
  ...tokenRoutes,
  ...oidcRoutes,
  ...packageRoutes,
  ...checkRoutes,
  ...webhookRoutes,
  ...mailRoutes,
  ...mailPageRoutes,
  ...alertRoutes,
  ...transferRoutes,
  ...minionFileRoutes,
  ...identityRoutes,
  ...minionPillarRoutes,
  ...workRoutes,
  ...frontedRoutes,
  ...compileRoutes,
  ...movingRoutes,
  ...minionCopyRoutes,
  ...heldRoutes,
  ...libraryRoutes,
  ...installRoutes,
  ...cliDownloadRoutes,
  ...openapiRoutes((): RouteTable => routes),
  ...consoleRoutes,
  ...saltApiRoutes,
}

export type Routes = typeof routes
