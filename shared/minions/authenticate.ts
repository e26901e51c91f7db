import { decodeJwt } from 'jose/jwt/decode'
import * as z from 'zod'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import type { Run } from '../jobs/job.ts'
import { deployment } from '../platform/deployment.ts'
import { itemKey } from '../platform/layout.ts'
import { fromReplica, replicaKey } from '../platform/replicas.ts'
import { Id, MinionId } from '../schemas.ts'
import { exists, requireActive, tenantKey } from '../tenants/tenant.ts'
import { isKnown, type MinionCaller, minionKey, type Seen, seenKey } from './minion.ts'
import { recordContact } from './presence.ts'
import { requireAllowedPath, signingKey } from './routes/route.ts'
import { isSignedBy } from './signature.ts'

const Claims = z.object({ iss: Id, sub: MinionId, aud: z.string(), req: z.string(), iat: z.number(), exp: z.number() })

const MAX_LIFE_SECONDS = 300
const LEEWAY_SECONDS = 60
/** A sync records its own contact. */
const SYNC = 'POST /minion/v1/sync'
/** A return need not count as contact, as a minion syncs for as long as it holds a job. */
const RETURN = /^PUT \/minion\/v1\/returns\/(\d{20})$/

const unknown = (): MotherError =>
  new MotherError(
    401,
    'key_unknown',
    "this minion's key was deleted or replaced, or is another Mother's; enrol it again with a new token",
  )

/**
 * Gives the minion that signed a JWT, and records the contact. `request` is the method and path that the JWT must have
 * been made for.
 *
 * @example const { tenant, minion } = await authenticateMinion(deps, jwt, 'POST /minion/v1/sync')
 */
export async function authenticateMinion(deps: Deps, jwt: string, request: string): Promise<MinionCaller> {
  const claims = readClaims(jwt)
  const jid = RETURN.exec(request)?.[1]
  const [replica, minion, third] = await deps.table.getMany([
    replicaKey(tenantKey(claims.iss), claims.sub),
    minionKey(claims.iss, claims.sub),
    jid ? itemKey(claims.iss, 'runs', claims.sub, jid) : seenKey(claims.iss, claims.sub),
  ])
  if (!isKnown(minion)) throw unknown()
  const tenant = await fromReplica(deps.table, tenantKey(claims.iss), replica)
  if (!exists(tenant)) throw unknown()
  const publicKey = signingKey(minion, deps.now())
  if (!publicKey || !(await isSignedBy(publicKey, jwt, deps.gather))) throw unknown()
  if (
    claims.aud !== (await deployment(deps)).id ||
    claims.req !== request ||
    claims.exp - claims.iat > MAX_LIFE_SECONDS
  )
    throw unknown()

  const now = Math.floor(deps.now() / 1000)
  if (claims.iat > now + LEEWAY_SECONDS || claims.exp < now - LEEWAY_SECONDS) {
    throw new MotherError(401, 'clock_skew', "the JWT is out of date by the service's clock; sign again with `now`", {
      now,
    })
  }
  requireActive(tenant)
  if (minion.status === 'pending') {
    throw new MotherError(403, 'key_pending', `this minion's key awaits \`mother key accept ${minion.id}\``)
  }
  if (minion.status === 'rejected') throw rejected(minion.id)
  requireAllowedPath(minion, request)
  if (jid) return { tenant, minion, seen: undefined, run: third as Run | undefined }
  const caller = { tenant, minion, seen: third as Seen | undefined }
  return request === SYNC ? caller : { ...caller, seen: await recordContact(deps, caller) }
}

export function rejected(id: string): MotherError {
  return new MotherError(
    403,
    'key_rejected',
    `the key of ${id} was rejected; \`mother key accept --include-rejected ${id}\` undoes that`,
  )
}

function readClaims(jwt: string): z.infer<typeof Claims> {
  try {
    return Claims.parse(decodeJwt(jwt))
  } catch {
    throw unknown()
  }
}
