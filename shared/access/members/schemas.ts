import * as z from 'zod'
import { Address } from '../../mail/address.ts'
import { Id, line, Name, Time } from '../../schemas.ts'
import { DutyView, MadeView, Scope } from '../schemas.ts'

const Alerts = z.boolean().describe('Whether alerts and the weekly digest are mailed to them')
const ByMail = z.boolean().default(true).describe('If false, the link is given to you to pass on, and not mailed')

export const NewMember = Scope.extend({
  address: Address,
  alerts: Alerts.optional(),
  mail: ByMail,
  allowExpiry: z.boolean().optional().describe('Needed if your own access expires, as theirs then ends with it'),
}).meta({
  example: { address: 'ada@example.com', role: 'run', categories: ['staging'] },
})
export type NewMember = z.infer<typeof NewMember>

export const NewMemberLink = z.strictObject({ mail: ByMail })

export const MemberChange = z
  .strictObject({
    role: Scope.shape.role.optional(),
    categories: Scope.shape.categories.nullable().describe('Null for all'),
    functions: Scope.shape.functions.nullable().describe('Null for all'),
    returns: Scope.shape.returns,
    alerts: Alerts.optional(),
    expiresAt: z.null().optional().describe('Null lets them stay for as long as you do'),
    reset: z.boolean().optional().describe('End their logins and their link, and forget their account at the provider'),
    made: z
      .enum(['keep', 'revoke'])
      .optional()
      .describe(
        'What becomes of what they made and could no longer make, and of logins by the links that they were handed; needed if there is any',
      ),
  })
  .meta({ example: { role: 'read' } })
export type MemberChange = z.infer<typeof MemberChange>

export const OwnChange = z.strictObject({ alerts: Alerts }).meta({ example: { alerts: true } })

export const MemberView = z
  .object({
    id: Id,
    address: z.string(),
    ...Scope.shape,
    alerts: Alerts,
    status: z.enum(['invited', 'active', 'expired']),
    createdAt: Time,
    createdBy: z.string(),
    createdById: Id.nullable(),
    expiresAt: Time.nullable().describe('A member ends with the key or member that invited them'),
    lastUsedAt: Time.nullable(),
  })
  .meta({ id: 'Member' })
export type MemberView = z.infer<typeof MemberView>

export const LinkedMember = MemberView.extend({
  link: z.object({
    url: z.string().nullable().describe('To pass on. Null if it was mailed'),
    expiresAt: Time,
    mailProblem: z.string().nullable().describe('Why it could not be mailed'),
  }),
})
export type LinkedMember = z.infer<typeof LinkedMember>

export const RemovalQuery = z.object({
  made: z.enum(['keep', 'revoke']).default('revoke').describe('What becomes of all that they made'),
})

export const Removal = z
  .object({
    revoked: z.array(MadeView).describe('What they made that goes with them'),
    kept: z
      .array(MadeView)
      .describe('What goes on working, of what they made or could have made by the links that they were handed'),
    handedOver: z.array(DutyView).describe('What ran as them, and then runs as you with no more rights than it had'),
    loggedOut: z.array(z.string()).describe('The members whose links they were handed, who must sign in again'),
  })
  .meta({ id: 'Removal' })
export type Removal = z.infer<typeof Removal>

export const NewProvider = z
  .strictObject({ issuer: z.url().max(300), clientId: line(300), clientSecret: line(1000) })
  .meta({ example: { issuer: 'https://accounts.example.com', clientId: 'mother', clientSecret: 'from-the-provider' } })
export type NewProvider = z.infer<typeof NewProvider>

export const ProviderView = z.object({
  provider: z.object({ issuer: z.string(), clientId: z.string(), createdAt: Time, createdBy: z.string() }).nullable(),
  redirectUrl: z.string().describe('To register with the provider'),
})
export type ProviderView = z.infer<typeof ProviderView>

export const MemberLogin = z.object({
  tenant: Name,
  address: z.string(),
  key: z.string().describe('Send it as an API key is sent'),
  expiresAt: Time,
})
export type MemberLogin = z.infer<typeof MemberLogin>
