import { createContext, use } from 'react'
import type { ResponseOf } from '../../functions/api/client.ts'
import { allowsFunction, hasRole, isOwner } from '../../shared/access/scope.ts'

export type Me = ResponseOf<'GET /v1/me'>
export type Rights = ReturnType<typeof rightsOf>

export const MeContext = createContext<Me | undefined>(undefined)

export function useMe(): Me {
  const me = use(MeContext)
  if (!me) throw new Error("this page is for a tenant's key")
  return me
}

/** What to offer. The service decides for itself, by the same rules. */
export function rightsOf(me: Me) {
  const admin = hasRole(me, 'admin')
  return {
    run: hasRole(me, 'run'),
    call: (fun: string | string[]): boolean => hasRole(me, 'run') && allowsFunction(me, fun),
    admin,
    /** Tokens and pillar's values. */
    secrets: admin && !me.functions,
    owner: isOwner(me),
    member: me.member !== undefined,
  }
}

export const useRights = (): Rights => rightsOf(useMe())
