import * as z from 'zod'
import { Id, Labels, line, Name, seconds, Time } from '../schemas.ts'

const YEAR = 366 * 86_400

export const Scope = z.strictObject({
  role: z.enum(['read', 'run', 'admin']),
  categories: z.array(Name).min(1).max(50).optional().describe('Only minions of these categories'),
  functions: z
    .array(z.string().regex(/^[\w.*]{1,100}$/, 'write a function such as state.apply, with * for any text'))
    .min(1)
    .max(50)
    .optional()
    .describe('Only these functions; * stands for any text'),
  returns: z
    .boolean()
    .optional()
    .describe("Lets the read role see jobs' arguments and returns, and minions' events, which may hold secrets"),
})
/** Only a reaction's scope is ever `uncategorised`: beside its categories, it has the minions that are in none. */
export type Scope = z.infer<typeof Scope> & { uncategorised?: true | undefined }

const MakerId = Id.nullable().describe('The key, OIDC rule or member that made it, where that is known')

export const NewApiKey = Scope.extend({
  name: Name,
  expiresIn: seconds(1, 10 * YEAR)
    .optional()
    .describe('Seconds; never, if absent'),
}).meta({ example: { name: 'deploy', role: 'run', categories: ['staging'], functions: ['state.*'] } })

export const ApiKeyView = z
  .object({
    id: Id,
    name: Name,
    ...Scope.shape,
    createdAt: Time,
    createdBy: z.string(),
    createdById: MakerId,
    expiresAt: Time.nullable(),
    lastUsedAt: Time.nullable(),
  })
  .meta({ id: 'ApiKey' })
export type ApiKeyView = z.infer<typeof ApiKeyView>

export const CreatedApiKey = ApiKeyView.extend({
  key: z.string(),
  shortened: z.boolean().describe('Whether it expires sooner than was asked, together with the key that made it'),
})
export type CreatedApiKey = z.infer<typeof CreatedApiKey>

export const MadeView = z
  .object({
    kind: z.enum(['apikey', 'token', 'oidc', 'webhook', 'member', 'provider']),
    id: Id,
    name: z.string().describe('Of a token, its category; of a webhook with no name, its host'),
    createdAt: Time,
    createdBy: z.string().nullable(),
  })
  .meta({ id: 'Made' })
export type MadeView = z.infer<typeof MadeView>

export const DutyView = z.object({ kind: z.enum(['schedule', 'auto-fix', 'reactor']), name: z.string() })
export type DutyView = z.infer<typeof DutyView>

export const RevokeQuery = z.object({
  made: z.enum(['keep', 'revoke']).default('keep').describe('What becomes of all that it made'),
  members: z
    .enum(['keep', 'remove'])
    .optional()
    .describe('With `made=revoke`, what becomes of members who joined through it; needed if there are any'),
  force: z
    .stringbool()
    .default(false)
    .describe('Go ahead even if the full admin keys that are left expire sooner than this one'),
})
export type RevokeQuery = z.infer<typeof RevokeQuery>

export const Revoked = z.object({
  revoked: z.array(MadeView).describe('What it made that went with it'),
  kept: z.array(MadeView).describe('What it made that still works'),
  handedOver: z.array(DutyView).describe('What ran as the members who were removed, and now runs as you'),
  loggedOut: z.array(z.string()).describe('The members whose links it was handed, who must sign in again'),
  autoFixStopped: z.array(Name).describe('Categories whose unattended fixes ran as a key that is now revoked'),
})
export type Revoked = z.infer<typeof Revoked>

export const NewOidcRule = Scope.extend({
  name: Name,
  issuer: z.url().max(300),
  audience: line(300),
  subject: line(300).describe('Must equal the `sub` claim; * stands for any text'),
}).meta({
  example: {
    name: 'github',
    role: 'run',
    issuer: 'https://token.actions.githubusercontent.com',
    audience: 'https://mother.example.com',
    subject: 'repo:acme/site:ref:refs/heads/main',
  },
})

export const OidcRuleView = z
  .object({
    id: Id,
    ...NewOidcRule.shape,
    boundTo: z
      .string()
      .nullable()
      .describe("GitHub's ids of the owner and the repository that first used a rule with names alone"),
    createdAt: Time,
    createdBy: z.string().nullable(),
    createdById: MakerId,
    expiresAt: Time.nullable().describe('A rule ends with the key that added it'),
    lastUsedAt: Time.nullable(),
  })
  .meta({ id: 'OidcRule' })
export type OidcRuleView = z.infer<typeof OidcRuleView>

export const NewToken = z
  .strictObject({
    category: Name.optional(),
    labels: Labels.optional(),
    contact: line(200).optional().describe('Whom alerts name, unless the minion gives a contact of its own'),
    ids: line(255).optional().describe('A glob that minion ids must match'),
    uses: z.number().int().min(1).max(10_000).optional().describe('Any number, if absent'),
    expiresIn: seconds(1, 10 * YEAR)
      .default(86_400)
      .describe('Seconds'),
    ephemeral: seconds(3, YEAR).optional().describe('Remove its minions after this many seconds away'),
    replace: z.boolean().default(false),
    manual: z.boolean().default(false),
    gateway: z.boolean().default(false),
  })
  .meta({ example: { category: 'staging', ids: 'web*', uses: 5 } })
export type NewToken = z.infer<typeof NewToken>

export const TokenView = z
  .object({
    id: Id,
    status: z.enum(['active', 'used-up', 'expired', 'revoked']),
    category: Name.nullable(),
    labels: Labels,
    contact: z.string().nullable(),
    ids: z.string().nullable(),
    uses: z.number().nullable(),
    used: z.number().nullable().describe('Counted only for a token with a limit'),
    ephemeral: z.number().nullable(),
    replace: z.boolean(),
    manual: z.boolean(),
    gateway: z.boolean(),
    createdAt: Time,
    createdBy: z.string(),
    createdById: MakerId,
    expiresAt: Time,
  })
  .meta({ id: 'Token' })
export type TokenView = z.infer<typeof TokenView>
