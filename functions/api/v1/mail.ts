import * as z from 'zod'
import { askAgain, getRecipient, listRecipients, unblock } from '../../../shared/alert-mail/manage.ts'
import { MailCheck, RecipientView } from '../../../shared/alert-mail/schemas.ts'
import { Address } from '../../../shared/mail/address.ts'
import { checkMail } from '../../../shared/mail/check.ts'
import { Empty, PageQuery, pageOf } from '../../../shared/schemas.ts'
import { done, route } from '../route.ts'

/** The addresses belong to every category, so only an owner deals with them. */
const permission = 'owner'
const params = z.object({ address: Address })

export const mailRoutes = {
  'GET /v1/mail': route(
    { permission: 'read', summary: 'See whether this Mother sends mail', response: z.object({ on: z.boolean() }) },
    async ({ deps }) => ({ on: deps.mail !== undefined }),
  ),
  'GET /v1/mail/addresses': route(
    { permission, summary: 'List the addresses for alerts', query: PageQuery, response: pageOf(RecipientView) },
    ({ deps, caller, query }) => listRecipients(deps, caller, query),
  ),
  'GET /v1/mail/addresses/{address}': route(
    { permission, summary: 'Show an address, with its deliveries', params, response: RecipientView },
    ({ deps, caller, params }) => getRecipient(deps, caller, params.address),
  ),
  'POST /v1/mail/addresses/{address}/ask': route(
    { permission, summary: 'Ask an address again to confirm', params, response: RecipientView, status: 202 },
    ({ deps, caller, params }) => askAgain(deps, caller, params.address),
  ),
  'DELETE /v1/mail/blocks/{address}': route(
    { permission: 'operator', summary: 'Mail an address again after a bounce or a complaint', params, response: Empty },
    ({ deps, params }) => done(unblock(deps, params.address)),
  ),
  'GET /v1/doctor/mail': route(
    { permission, summary: 'Ask SES or the SMTP server whether mail can be sent', response: MailCheck },
    ({ deps, caller }) => checkMail(deps, caller.tenant.id),
  ),
}
