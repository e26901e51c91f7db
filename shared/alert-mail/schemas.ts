import * as z from 'zod'
import { Time } from '../schemas.ts'

export const MailDeliveryView = z.object({
  at: Time,
  kind: z.enum(['question', 'alerts', 'digest']),
  subject: z.string(),
  status: z.enum(['sent', 'bounced', 'failed']).describe('`sent` once SES or the SMTP server has taken it'),
  error: z.string().nullable(),
})
export type MailDeliveryView = z.infer<typeof MailDeliveryView>

export const RecipientView = z
  .object({
    address: z.string(),
    status: z
      .enum(['new', 'asked', 'confirmed', 'unsubscribed', 'bounced', 'complained'])
      .describe('Only an address that is `confirmed` is told anything. One that is `new` has yet to be asked'),
    since: Time,
    nextAttemptAt: Time.nullable(),
    problem: z.string().nullable().describe('Why its mail is waiting, or was given up'),
    deliveries: z.array(MailDeliveryView).describe('The last 20 attempts, newest first'),
  })
  .meta({ id: 'MailAddress' })
export type RecipientView = z.infer<typeof RecipientView>

export const MailCheck = z.object({
  on: z.boolean(),
  problems: z.array(z.string()).describe('What would keep mail from arriving, each with its remedy'),
})
