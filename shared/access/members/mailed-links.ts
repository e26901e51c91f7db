/**
 * The link that a person asks for on the login page. Only its address ever sees it, so it alone opens all the tenants
 * of that address.
 */
import { inParallel } from '../../batches.ts'
import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import { randomId, sha256 } from '../../hash.ts'
import { mailNow, requireMail } from '../../mail/send.ts'
import { AGAIN, despiteContention } from '../../platform/contention.ts'
import type { Item, Key } from '../../platform/items.ts'
import { systemKey } from '../../platform/layout.ts'
import { serviceUrl } from '../../platform/service-url.ts'
import { queueTask, type Task } from '../../platform/tasks.ts'
import { requireActive } from '../../tenants/tenant.ts'
import { HOUR, MINUTE } from '../../time.ts'
import { getMember } from './member.ts'
import { tenantsOf } from './memberships.ts'
import type { MemberLogin } from './schemas.ts'
import { LINK_SESSION_LASTS, limitSignIns, linkSpent, signIn } from './sign-in.ts'

/** A request for a link, or the link itself. */
export interface ForAddress extends Item {
  address: string
}

const PREFIX = 'mother_signin_'
const LASTS = 20 * MINUTE
/** Counted over a link's life, so a stranger who uses them up leaves the person a link that works. */
const PER_ADDRESS = 3
const PER_SOURCE_AND_HOUR = 60

export const isMailedLink = (code: string): boolean => code.startsWith(PREFIX)
const linkKey = (code: string): Key<ForAddress> => systemKey('mailedLinks', 'link', sha256(code))

/** The worker looks the address up, so neither the answer nor its time says whether it is a member's. */
export async function askForLink(deps: Deps, address: string, source: string): Promise<void> {
  requireMail(deps)
  await limitSignIns(deps, `mail from ${source}`, PER_SOURCE_AND_HOUR, HOUR)
  await limitSignIns(deps, `mail to ${address}`, PER_ADDRESS, LASTS)
  const request: ForAddress = {
    ...systemKey('linkRequests', 'request', randomId()),
    address,
    expiresAt: deps.now() + LASTS,
    due: { task: 'sign-in-link', at: deps.now() },
  }
  await queueTask(deps, await deps.table.put(request))
}

/** Of two workers, the one whose commit takes the request sends the mail. If that fails, the person asks again. */
export const signInLinkTask: Task<ForAddress> = async (deps, request) => {
  const { address } = request
  const opens = (await tenantsOf(deps, address)).map(({ id }) => id)
  if (opens.length === 0) return deps.table.delete(request)
  const code = PREFIX + randomId(40)
  const link: ForAddress = { ...linkKey(code), address, expiresAt: deps.now() + LASTS }
  if (!(await deps.table.commit([{ remove: request }, { put: link }])).ok) return
  const text = [
    `Open this link to sign in to Mother. It works once, within ${LASTS / MINUTE} minutes.`,
    `${serviceUrl(deps)}/console/#${code}`,
    'Do not pass it on: it opens every tenant that you belong to. If you did not ask for it, you need do nothing.',
  ].join('\n\n')
  await mailNow(deps, { opens, to: address, subject: 'Sign in to Mother', text }).catch((error: unknown) => {
    if (!(error instanceof MotherError)) throw error
    deps.log.warn('a sign-in link was not mailed', { code: error.code })
  })
}

export async function openMailedLink(deps: Deps, code: string): Promise<ForAddress> {
  const link = await deps.table.get(linkKey(code))
  if (!link) throw linkSpent()
  return link
}

export async function redeemMailedLink(deps: Deps, code: string): Promise<MemberLogin[]> {
  const link = await openMailedLink(deps, code)
  const tenants = await tenantsOf(deps, link.address)
  const active = tenants.filter(({ status }) => status === 'active')
  if (active.length === 0) tenants.forEach(requireActive)
  if (!(await deps.table.remove(link))) throw linkSpent()
  const logins = await inParallel(active, (tenant) =>
    despiteContention<MemberLogin[]>(async () => {
      const member = await getMember(deps, tenant.id, link.address)
      if (!member?.joinedAt) return []
      const how = { how: 'mailed link', lasts: LINK_SESSION_LASTS }
      const login = await signIn(deps, tenant, { ...member, addressProven: true }, how)
      return login ? [login] : AGAIN
    }),
  )
  if (logins.flat().length > 0) return logins.flat()
  throw new MotherError(401, 'not_a_member', 'you are no longer a member of any tenant; ask an admin to invite you')
}
