import { inParallel } from '../../batches.ts'
import type { Deps } from '../../deps.ts'
import { mutateWith } from '../../occurrences/record.ts'
import type { Scope } from '../schemas.ts'
import { type Caller, isWithin } from '../scope.ts'
import { listMembers, type Member } from './member.ts'

/** Ends their logins and their link. */
export function loggedOut(member: Member, keptSession?: string): Member {
  return { ...member, generation: member.generation + 1, keptSession, link: undefined, linkedBy: undefined }
}

const isLinkedBy = (member: Member | undefined, ids: string[]): member is Member =>
  member?.linkedBy?.some((id) => ids.includes(id)) === true && !ids.includes(member.id)

/** The other members for whom one of these keys or members was handed a link. */
export async function membersLinkedBy(deps: Deps, { tenant }: Caller, ids: string[]): Promise<Member[]> {
  return (await listMembers(deps, tenant.id)).filter((member) => isLinkedBy(member, ids))
}

/**
 * Whoever was handed a link may have used it, and must not keep that login when they go or are narrowed. The caller's
 * own is spared, and so are the members within `spared`. Gives their addresses.
 */
export async function logOutLinkedBy(deps: Deps, caller: Caller, ids: string[], spared?: Scope): Promise<string[]> {
  const linked = (await membersLinkedBy(deps, caller, ids)).filter(({ scope }) => !spared || !isWithin(scope, spared))
  await inParallel(linked, (found) =>
    mutateWith<Member>(deps, found, (member, tell) => {
      if (!isLinkedBy(member, ids)) return undefined
      tell({ type: 'member.log-out', by: caller, subject: member.name, detail: { id: member.id } })
      return loggedOut(member, caller.session?.id)
    }),
  )
  return linked.map(({ name }) => name)
}
