/** The link that an admin has made for a member. It opens that one tenant, whether it was mailed or passed on. */
import { requireCategories } from '../../categories/categories.ts'
import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import { randomId, sha256 } from '../../hash.ts'
import { mailNow } from '../../mail/send.ts'
import { inert } from '../../mail/text.ts'
import type { Occurrence } from '../../occurrences/catalogue.ts'
import { commitWith } from '../../occurrences/record.ts'
import { AGAIN, despiteContention } from '../../platform/contention.ts'
import type { Item, Key } from '../../platform/items.ts'
import { itemKey } from '../../platform/layout.ts'
import { serviceUrl } from '../../platform/service-url.ts'
import { limitKey } from '../../tenants/rates.ts'
import { exists, requireActive, type Tenant, tenantKey } from '../../tenants/tenant.ts'
import { DAY, iso } from '../../time.ts'
import { hasEnded } from '../authenticate.ts'
import type { Retry } from '../create-once.ts'
import { mint, parseCredential, proves } from '../credential.ts'
import { madeBy } from '../maker.ts'
import type { Scope } from '../schemas.ts'
import { type Caller, isWithin, notAllowed, whoIs } from '../scope.ts'
import { getMember, listMembers, type Member, memberKey, memberView, requireMember, requireOutlasts } from './member.ts'
import type { LinkedMember, MemberLogin, NewMember } from './schemas.ts'
import { LINK_SESSION_LASTS, linkSpent, signIn } from './sign-in.ts'

export interface Invitation extends Item {
  hash: string
  address: string
  /** The admin who was shown the link. Nobody is shown one that is mailed. */
  handedTo?: { name: string; scope: Scope } | undefined
}

const MAX_MEMBERS = 500
const MAX_LINKED_BY = 1000
const LASTS = 7 * DAY

const invitationKey = (tenant: string, id: string): Key<Invitation> => itemKey(tenant, 'invitations', id, 'invitation')

/** A repeat of the request finds its member, and makes a link in place of the one that was lost. */
export async function inviteMember(
  deps: Deps,
  caller: Caller,
  request: NewMember,
  retry?: Retry,
): Promise<LinkedMember> {
  const { address, alerts, mail, allowExpiry, ...scope } = request
  const tenant = caller.tenant.id
  if (!isWithin(scope, caller.scope)) throw notAllowed(caller, 'invite a member with a wider scope than its own')
  if (caller.endsAt !== undefined && !allowExpiry) {
    const message = `your access ends on ${iso(caller.endsAt).slice(0, 10)}, and ${address} and their schedules would stop with it; have an admin with no expiry invite them, or allow the expiry`
    throw new MotherError(409, 'member_would_expire', message)
  }
  const categoriesSince = await requireCategories(deps, tenant, scope.categories ?? [])
  const invitedWith = retry && sha256(JSON.stringify([retry, request]))

  return sendLink(deps, caller, mail, async () => {
    const members = await listMembers(deps, tenant)
    const found = members.find(({ name }) => name === address)
    if (found && invitedWith && found.invitedWith === invitedWith && isWithin(found.scope, caller.scope)) {
      return { member: found }
    }
    if (found) {
      const remedy = `\`mother member link ${address}\` makes them a new link`
      throw new MotherError(409, 'member_exists', `${address} is a member already; ${remedy}`)
    }
    if (members.length >= MAX_MEMBERS) {
      throw new MotherError(409, 'too_many_members', `a tenant has at most ${MAX_MEMBERS} members; remove some`)
    }
    const id = randomId()
    const fields = { id, name: address, scope, categoriesSince, alerts: alerts ?? false, generation: 0, invitedWith }
    // Like a key, a member may not outlast their maker, who could otherwise invite themself.
    const times = { createdAt: deps.now(), endsAt: caller.endsAt }
    return {
      member: { ...memberKey(tenant, address), ...fields, ...times, ...madeBy(caller) },
      occurrence: { type: 'member.invite', by: caller, subject: address, detail: { id, ...scope, alerts } },
    }
  })
}

/** Makes a member a new link, which ends the one before. With no mail and no provider, this is how they sign in again. */
export function linkMember(deps: Deps, caller: Caller, id: string, byMail: boolean): Promise<LinkedMember> {
  return sendLink(deps, caller, byMail, async () => {
    const member = await requireMember(deps, caller, id)
    if (!hasEnded(deps, member)) return { member }
    const remedy = `run \`mother member set ${member.name} --no-expiry\` first`
    throw new MotherError(409, 'member_expired', `${member.name} expired at ${iso(member.endsAt)}; ${remedy}`)
  })
}

type Find = () => Promise<{ member: Member; occurrence?: Occurrence }>

/** If the mail fails, the caller gets another link to pass on. The first stays unseen, so that it proves the address. */
async function sendLink(deps: Deps, caller: Caller, byMail: boolean, find: Find): Promise<LinkedMember> {
  await limitKey(deps, caller, 'logins')
  const mailed = byMail && deps.mail !== undefined
  const { member, url, expiresAt } = await storeLink(deps, caller, mailed, find)
  const link = { url: mailed ? null : url, expiresAt: iso(expiresAt), mailProblem: null }
  if (mailed) {
    try {
      await mailNow(deps, { tenant: caller.tenant.id, to: member.name, ...letter(caller, member, url) })
    } catch (error) {
      if (!(error instanceof MotherError)) throw error
      const handed = await linkMember(deps, caller, member.id, false)
      return { ...handed, link: { ...handed.link, mailProblem: error.message } }
    }
  }
  return { ...memberView(deps, member), link }
}

function letter(
  { tenant, key }: Caller,
  { joinedAt, scope, endsAt }: Member,
  url: string,
): { subject: string; text: string } {
  const sender = inert(key.kind === 'members' ? key.name : 'An admin')
  const text = [
    joinedAt
      ? `${sender} sends you a link to sign in to the tenant ${tenant.name}.`
      : `${sender} invites you to the tenant ${tenant.name}, with the ${scope.role} role. Mother looks after its servers.`,
    url,
    ...(endsAt ? [`Your access ends on ${iso(endsAt).slice(0, 10)}.`] : []),
    `The link works once, within ${LASTS / DAY} days. If you did not expect it, you need do nothing.`,
  ].join('\n\n')
  return { subject: `${joinedAt ? 'Sign in to' : 'You are invited to'} ${tenant.name} on Mother`, text }
}

function storeLink(
  deps: Deps,
  caller: Caller,
  mailed: boolean,
  find: Find,
): Promise<{ member: Member; url: string; expiresAt: number }> {
  return despiteContention(async () => {
    const { member: before, occurrence } = await find()
    if (!mailed) requireOutlasts(caller, before, 'be handed a link for')
    const { id, hash, text } = mint('invite', caller.tenant.id)
    const expiresAt = Math.min(deps.now() + LASTS, before.endsAt ?? Infinity)
    const handedTo = mailed ? undefined : { name: whoIs(caller.key), scope: caller.scope }
    const link: Invitation = { ...invitationKey(caller.tenant.id, id), hash, address: before.name, handedTo, expiresAt }
    const member = { ...before, link: id, linkedBy: mailed ? before.linkedBy : await withHolder(deps, before, caller) }
    const { ok } = await commitWith(
      deps,
      [member.rev ? { replace: member } : { create: member }, { put: link }],
      ...(occurrence ? [occurrence] : []),
      { type: 'member.link', by: caller, subject: member.name, detail: { id: member.id, mailed } },
    )
    // A browser sends no fragment, so the code reaches no access log.
    return ok ? { member, url: `${serviceUrl(deps)}/console/#${text}`, expiresAt } : AGAIN
  })
}

/** Whoever made a key may hold it too, as may whoever was handed the link of a member's login. */
async function withHolder(deps: Deps, { linkedBy = [], name }: Member, caller: Caller): Promise<string[]> {
  const { tenant, key, makers, session } = caller
  const behind = session ? session.within && (await getMember(deps, tenant.id, key.name))?.linkedBy : makers
  const holders = [...new Set([...linkedBy, key.id, ...(behind ?? [])])]
  if (holders.length <= MAX_LINKED_BY) return holders
  const message = `too many keys have made links for ${name}; run \`mother member set ${name} --reset\` first`
  throw new MotherError(409, 'too_many_links', message)
}

export async function openInvitation(
  deps: Deps,
  code: string,
): Promise<{ tenant: Tenant; member: Member; link: Invitation }> {
  const credential = parseCredential(code)
  if (credential?.kind !== 'invite') throw linkSpent()
  const [tenant, link] = await deps.table.getMany([
    tenantKey(credential.tenant),
    invitationKey(credential.tenant, credential.id),
  ])
  if (!exists(tenant) || !proves(credential, link)) throw linkSpent()
  const member = await getMember(deps, tenant.id, link.address)
  if (member?.link !== credential.id || hasEnded(deps, member)) throw linkSpent()
  if (link.handedTo && !isWithin(member.scope, link.handedTo.scope)) throw linkSpent()
  requireActive(tenant)
  return { tenant, member, link }
}

export function redeemInvitation(deps: Deps, code: string): Promise<MemberLogin> {
  return despiteContention(async () => {
    const { tenant, member, link } = await openInvitation(deps, code)
    const { handedTo } = link
    const after = { ...member, link: undefined, addressProven: member.addressProven || !handedTo }
    const how = handedTo ? `link from ${handedTo.name}` : 'mailed link'
    const session = { how, lasts: LINK_SESSION_LASTS, within: handedTo?.scope, spends: link }
    return (await signIn(deps, tenant, after, session)) ?? AGAIN
  })
}
