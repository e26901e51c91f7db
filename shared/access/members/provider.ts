import type { Item } from '../../platform/items.ts'
import type { Made } from '../maker.ts'

/** The OpenID Connect provider through which a tenant's members may sign in. */
export interface Provider extends Item, Made {
  /** Changes with the issuer or the client, which ends the logins and forgets the accounts of the one before. */
  id: string
  issuer: string
  clientId: string
  clientSecret: string
  createdAt: number
}
