import type { AlertQuery, AlertView } from '../../shared/alerts/schemas.ts'
import { messageOf } from '../../shared/errors.ts'
import { connect, currentProfile } from '../connection.ts'
import { CliError, EXIT } from '../errors.ts'
import { note } from '../print.ts'

/** The alerts of each tenant that the profile has logged in to. One that cannot be read is named, and fails the command. */
export async function alertsOfAllTenants(
  query: Partial<AlertQuery>,
  limit: number | undefined,
): Promise<(AlertView & { tenant: string })[]> {
  const profile = currentProfile()
  const tenants = Object.entries(profile.tenants ?? {}).sort()
  if (tenants.length === 0) throw new CliError('no tenant is saved; run `mother login` for each', EXIT.usage)
  const lists = tenants.map(async ([tenant, key]) => {
    const alerts: (AlertView & { tenant: string })[] = []
    try {
      for await (const alert of connect({ ...profile, key }).items('GET /v1/alerts', { query })) {
        if (alerts.push({ tenant, ...alert }) === limit) break
      }
    } catch (error) {
      note(`error: tenant ${tenant} is left out: ${messageOf(error)}`)
      process.exitCode = EXIT.failed
    }
    return alerts
  })
  return (await Promise.all(lists)).flat()
}
