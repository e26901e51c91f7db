import { createHash, X509Certificate } from 'node:crypto'
import { Agent, fetch as fetchWith } from 'undici'
import { expect, it, onTestFinished, vi } from 'vitest'
import { inTime, MAX_PAYLOAD_BYTES, TIMEOUT_MS } from '../../../infra/local/api-gateway.ts'
import { open } from './support.ts'

const json = { 'content-type': 'application/json' }

it('hands the API the request and the address of its caller', async () => {
  const { url, serve } = await open()
  serve(async (request, { sourceIp }) => {
    const headers = [
      ['set-cookie', 'a=1'],
      ['set-cookie', 'b=2'],
    ]
    return Response.json({ url: request.url, body: await request.text(), sourceIp }, { status: 201, headers })
  })
  const response = await fetch(`${url}//a?b=c`, {
    method: 'POST',
    body: 'é',
    headers: { 'x-forwarded-for': '192.0.2.1' },
  })
  expect(await response.json()).toEqual({ url: `${url}//a?b=c`, body: 'é', sourceIp: '127.0.0.1' })
  expect([response.status, response.headers.getSetCookie()]).toEqual([201, ['a=1', 'b=2']])
})

it.each([
  ['text under the limit', 'a'.repeat(6_000_000), json, true],
  ['text over it', 'a'.repeat(MAX_PAYLOAD_BYTES + 1), json, false],
  ['text that is over it once escaped', '"'.repeat(4_000_000), json, false],
  ['bytes that are over it in Base64', 'a'.repeat(5_000_000), { 'content-type': 'application/gzip' }, false],
])('counts %s as Lambda does, each way', async (_, body, headers, fits) => {
  const { url, serve } = await open()
  serve(({ method }) => new Response(method === 'GET' ? body : '', { headers }))
  const streamed = { body: new Blob([body]).stream(), duplex: 'half' }
  expect((await fetch(url, { method: 'POST', headers, body })).status).toBe(fits ? 200 : 413)
  expect((await fetch(url, { method: 'POST', headers, ...streamed })).status).toBe(fits ? 200 : 413)
  const answer = await fetch(url)
  await answer.arrayBuffer()
  expect(answer.status).toBe(fits ? 200 : 502)
})

it('answers 504 after 29 s', async () => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  const answered = vi.fn()
  inTime(new Promise(() => {})).then(answered)
  await vi.advanceTimersByTimeAsync(TIMEOUT_MS - 1)
  expect(answered).not.toHaveBeenCalled()
  await vi.advanceTimersByTimeAsync(1)
  expect(answered.mock.calls[0][0].status).toBe(504)
})

it('refuses long headers, and hides the cause of a failure', async () => {
  const { url, serve } = await open()
  serve(() => Promise.reject(new Error('a secret')))
  const long = await fetch(url, { headers: { long: 'a'.repeat(11_000) } })
  expect([long.status, (await long.json()).detail]).toEqual([431, expect.stringContaining('10 KB')])
  const failed = await fetch(url)
  expect(failed.status).toBe(500)
  expect(await failed.text()).not.toContain('a secret')
})

it('serves any other address over TLS only, under a CA and a key that can be pinned', async () => {
  const { url, serve, localTls } = await open({ listen: '127.0.0.2' })
  serve((request) => new Response(request.url))
  let pin = ''
  const checkServerIdentity = (host, { raw }) => {
    const certificate = new X509Certificate(raw)
    pin = createHash('sha256')
      .update(certificate.publicKey.export({ type: 'spki', format: 'der' }))
      .digest('base64')
    return certificate.checkIP(host) ? undefined : new Error('another name')
  }
  const dispatcher = new Agent({ connect: { ca: localTls.ca, checkServerIdentity } })
  onTestFinished(() => dispatcher.close())

  expect(await (await fetchWith(url, { dispatcher })).text()).toMatch(/^https:\/\/127\.0\.0\.2:\d+\/$/)
  expect(localTls.publicKeyPin).toBe(`sha256//${pin}`)
  await expect(fetch(url.replace('https', 'http'))).rejects.toThrow()
})
