/** The pages behind the links in a mail. Scanners open every link, so only a POST changes anything. */

import { html, raw } from 'hono/html'
import * as z from 'zod'
import { answer, openLink } from '../../shared/alert-mail/consent.ts'
import type { Deps } from '../../shared/deps.ts'
import { MotherError } from '../../shared/errors.ts'
import { sha256 } from '../../shared/hash.ts'
import { route } from './route.ts'

const STYLE = `
  :root { color-scheme: light dark }
  body { font: 1.05rem/1.5 system-ui, sans-serif; max-width: 32rem; margin: 15vh auto; padding: 0 1.25rem }
  h1 { font-size: 1.4rem }
  p { overflow-wrap: anywhere }
  button { font: inherit; padding: .6rem 1.2rem; border: 0; border-radius: .4rem; background: #3b4fd8; color: #fff }
`
const STYLE_HASH = Buffer.from(sha256(STYLE), 'hex').toString('base64')
const HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'cache-control': 'no-store',
  'content-security-policy': `default-src 'none'; style-src 'sha256-${STYLE_HASH}'; form-action 'self'; frame-ancestors 'none'`,
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
}

interface Page {
  title: string
  text: string
  button?: { label: string; action: string }
}

async function respond({ title, text, button }: Page, status = 200): Promise<Response> {
  const form = button && html`<form method="post" action="${button.action}"><button>${button.label}</button></form>`
  const page = await html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${raw(STYLE)}</style>
<main><h1>${title}</h1><p>${text}</p>${form}</main>
</html>`
  return new Response(`${page}`, { status, headers: HEADERS })
}

type Answer = 'confirmed' | 'unsubscribed'

/** `wanted` is what the link is for. Once that holds, the page offers the way back. */
function pageFor(wanted: Answer, holds: boolean, tenant: string, address: string, code: string): Page {
  const confirm = { label: 'Send me alerts', action: `confirm?code=${code}` }
  const unsubscribe = { label: 'Unsubscribe', action: `unsubscribe?code=${code}` }
  const alerts = `alerts and a weekly digest from ${tenant}`
  if (wanted === 'confirmed') {
    return holds
      ? {
          title: 'You will get alerts',
          text: `Mother sends ${alerts} to ${address}. Each mail has a link to end them.`,
        }
      : { title: 'Do you want alerts?', text: `Mother would send ${alerts} to ${address}.`, button: confirm }
  }
  return holds
    ? { title: 'You have unsubscribed', text: `${address} gets no more alerts from ${tenant}.`, button: confirm }
    : { title: 'Unsubscribe?', text: `Mother would stop sending ${alerts} to ${address}.`, button: unsubscribe }
}

function pageRoute(method: 'GET' | 'POST', wanted: Answer, summary: string) {
  const query = z.object({ code: z.string().default('').describe('From the mail') })
  return route({ permission: 'public', summary, query }, ({ deps, query }) => show(deps, method, wanted, query.code))
}

async function show(deps: Deps, method: 'GET' | 'POST', wanted: Answer, code: string): Promise<Response> {
  try {
    const { tenant, recipient } = await openLink(deps, code)
    if (method === 'POST') await answer(deps, tenant, recipient, wanted)
    const holds = method === 'POST' || recipient.status === wanted
    return respond(pageFor(wanted, holds, tenant.name, recipient.address, code))
  } catch (error) {
    if (!(error instanceof MotherError && error.code === 'link_invalid')) throw error
    return respond({ title: 'Nothing was changed', text: error.message }, error.status)
  }
}

export const mailPageRoutes = {
  'GET /mail/confirm': pageRoute('GET', 'confirmed', 'The page on which an address agrees to alerts'),
  'POST /mail/confirm': pageRoute('POST', 'confirmed', 'Agree to alerts'),
  'GET /mail/unsubscribe': pageRoute('GET', 'unsubscribed', 'The page on which an address ends its alerts'),
  'POST /mail/unsubscribe': pageRoute('POST', 'unsubscribed', 'End alerts, also by one click as in RFC 8058'),
}
