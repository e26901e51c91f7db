/** Changes a member. A narrower scope must not leave them a wider key of their own making, or another member's login. */
import { keepAnAdmin } from '../../access/last-admin.ts'
import { loggedOut, logOutLinkedBy, membersLinkedBy } from '../../access/members/log-out.ts'
import { listMembers, type Member, memberView, requireMember, requireOutlasts } from '../../access/members/member.ts'
import type { MemberChange, MemberView } from '../../access/members/schemas.ts'
import type { Scope } from '../../access/schemas.ts'
import { type Caller, isOwner, isWithin, notAllowed } from '../../access/scope.ts'
import { requireCategories } from '../../categories/categories.ts'
import type { Deps } from '../../deps.ts'
import { MotherError } from '../../errors.ts'
import { randomId } from '../../hash.ts'
import { commitWith } from '../../occurrences/record.ts'
import { AGAIN, despiteContention } from '../../platform/contention.ts'
import type { Item } from '../../platform/items.ts'
import { itemKey, ownerOf } from '../../platform/layout.ts'
import { queueTask, type Task } from '../../platform/tasks.ts'
import { exists, getTenant } from '../../tenants/tenant.ts'
import { MINUTE } from '../../time.ts'
import { handOver, leaversIn } from './duties.ts'
import { type Candidate, madeByMember, madeView, summary } from './made-by.ts'
import { revokeMade } from './revoke.ts'

/** A second look at what a member has made, as a request from before the change may still have been making a key. */
export interface Narrowing extends Item {
  id: string
  scope: Scope
  by: Omit<Caller, 'tenant'>
}

function scopeAfter({ scope }: Member, change: MemberChange): Scope {
  const { role = scope.role, categories = scope.categories, functions = scope.functions } = change
  const returns = change.returns ?? scope.returns
  return { role, categories: categories ?? undefined, functions: functions ?? undefined, returns }
}

/** What they made that the new scope could not make, if the caller has asked to revoke it. */
async function outgrown(deps: Deps, caller: Caller, before: Member, scope: Scope, made: MemberChange['made']) {
  if (made === 'keep' || (!made && isWithin(before.scope, scope))) return []
  const wider = (await madeByMember(deps, caller, before.id)).own.filter((each) => !each.isWithin(scope, 'to hold'))
  if (!wider.every((each) => each.isWithin(caller.scope))) {
    throw notAllowed(caller, `narrow ${before.name}, as it could not revoke all that they made`)
  }
  if (made) return wider
  const linked = await membersLinkedBy(deps, caller, [before.id, ...wider.map(({ id }) => id)])
  const held = [
    ...(wider.length > 0 ? [`has made ${summary(wider)}`] : []),
    ...(linked.length > 0
      ? [`was handed links for ${summary(linked.map(({ name }) => ({ kind: 'member', name })))}`]
      : []),
  ]
  if (held.length === 0) return []
  const again = linked.length > 0 ? ' (members whose links are revoked must sign in again)' : ''
  const message = `${before.name} ${held.join(', and ')}, which could give them more than the new scope; say whether to revoke or keep what they made${again}`
  throw new MotherError(409, 'made_too_wide', message, { made: wider.map(madeView) })
}

export function changeMember(deps: Deps, caller: Caller, id: string, change: MemberChange): Promise<MemberView> {
  const tenant = caller.tenant.id
  return despiteContention(async () => {
    const before = await requireMember(deps, caller, id)
    const scope = scopeAfter(before, change)
    if (!isWithin(scope, caller.scope)) throw notAllowed(caller, 'give a member a wider scope than its own')
    if (!isWithin(scope, before.scope)) requireOutlasts(caller, before, 'widen the scope of')
    const categoriesSince = await requireCategories(deps, tenant, scope.categories ?? [])
    const wider = await outgrown(deps, caller, before, scope, change.made)
    const admin = await keepAnAdmin(deps, tenant, [...(isOwner(scope) ? [] : [id]), ...wider.map((each) => each.id)])

    // These go first, so that a crash leaves a member who is not yet narrowed, and none with a wider key.
    if (wider.length > 0) {
      await handOver(deps, caller, leaversIn(wider))
      await revokeMade(deps, caller, wider, false)
    }
    if (change.made === 'revoke') await logOutLinkedBy(deps, caller, [id, ...wider.map((each) => each.id)])
    let after: Member = { ...before, scope, categoriesSince, alerts: change.alerts ?? before.alerts }
    if (change.expiresAt === null && before.endsAt !== undefined) {
      after.endsAt = caller.endsAt && Math.max(caller.endsAt, before.endsAt)
      // Whoever was handed their links was not to stay so long.
      after = after.linkedBy ? loggedOut(after, caller.session?.id) : after
    }
    if (change.reset) after = { ...loggedOut(after), account: after.account && { provider: after.account.provider } }
    const others = admin.filter(({ sk }) => sk !== before.sk).map((unchanged) => ({ unchanged }))
    const occurrence = { type: 'member.set', by: caller, subject: before.name, detail: { id, ...change } } as const
    const look = change.made === 'keep' || isWithin(before.scope, scope) ? undefined : narrowing(deps, caller, after)
    const writes = [{ replace: after }, ...others, ...(look ? [{ put: look }] : [])]
    if (!(await commitWith(deps, writes, occurrence)).ok) return AGAIN
    await queueTask(deps, look)
    return memberView(deps, after)
  })
}

function narrowing(deps: Deps, { tenant, ...by }: Caller, { id, scope }: Member): Narrowing {
  const due = { task: 'narrowing', at: deps.now() + MINUTE } as const
  return { ...itemKey(tenant.id, 'narrowings', 'narrowed', randomId()), id, scope, by, due }
}

export const narrowingTask: Task<Narrowing> = async (deps, look) => {
  const tenant = await getTenant(deps, ownerOf(look))
  const member = (await listMembers(deps, ownerOf(look))).find(({ id }) => id === look.id)
  if (exists(tenant) && member) {
    const caller = { ...look.by, tenant }
    const { own } = await madeByMember(deps, caller, look.id)
    const isWider = (each: Candidate): boolean =>
      ![look.scope, member.scope].some((scope) => each.isWithin(scope, 'to hold'))
    await revokeMade(deps, caller, own.filter(isWider), false)
    await logOutLinkedBy(deps, caller, [look.id], member.scope)
  }
  await deps.table.remove(look)
}

/** What a member of any role may change of their own. */
export function changeOwnMail(deps: Deps, caller: Caller, alerts: boolean): Promise<MemberView> {
  if (caller.key.kind === 'members') return changeMember(deps, caller, caller.key.id, { alerts })
  throw new MotherError(403, 'not_a_member', 'a key has no address to mail; sign in as a member')
}
