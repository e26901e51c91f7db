import { afterAll, beforeAll, expect, it } from 'vitest'
import { createClient } from '../../../functions/api/client.ts'
import { startMother } from '../../support/mother.ts'

let mother
let tenant
beforeAll(async () => {
  mother = await startMother()
  tenant = await mother.tenant()
})
afterAll(() => mother.stop())

const post = (body, path = '/v1/tokens') =>
  fetch(mother.url + path, { method: 'POST', headers: { authorization: `Bearer ${tenant.key}` }, body })

it.each([
  ['broken JSON', '{"contact": hunter2}', 400, 'not JSON'],
  ['an unknown field', '{"use": 1}', 400, '"use"'],
  ['a wrong type', '{"uses": "many"}', 400, 'uses must be a number'],
  ['UTF-16', Buffer.from('\ufeff{}', 'utf16le'), 400, 'UTF-8'],
  ['deep nesting', '['.repeat(100_000), 400, 'nest 120'],
  ['two megabytes', `"${'x'.repeat(2 ** 21)}"`, 413, '1024 KB'],
])('answers %s with a problem that names it', async (_, body, status, words) => {
  const response = await post(body)
  const problem = await response.json()
  expect([response.status, response.headers.get('content-type')]).toEqual([status, 'application/problem+json'])
  expect(problem.detail).toContain(words)
  expect(problem.detail).not.toContain('hunter2')
})

it.each([
  ['/v1/tokens', { expiresIn: 1e12 }, 'expiresIn must be at most 3660 days'],
  ['/v1/tokens', { ephemeral: 1 }, 'ephemeral must be at least 3 seconds'],
  ['/v1/tokens', { uses: 20_000 }, 'uses must be at most 10,000'],
  ['/v1/tokens', { uses: 1.5 }, 'uses must be a whole number'],
  ['/v1/tokens', { contact: 'x'.repeat(201) }, 'contact must have at most 200 characters'],
  ['/v1/tokens', { use: 1 }, 'body has no field "use"; check its spelling'],
  ['/v1/apikeys', { role: 'read' }, 'name is missing'],
  ['/v1/apikeys', { name: 'a', role: 'root' }, 'role must be one of read, run, admin'],
  ['/v1/apikeys', { name: 'a', role: 'run', categories: [] }, 'categories must not be empty'],
])('refuses %s %j in plain words', async (path, body, sentence) => {
  const { detail, fields } = await (await post(JSON.stringify(body), path)).json()
  expect([detail, Object.entries(fields).flat().join(' ')]).toEqual([sentence, sentence])
})

it("does not show a person the class of a browser's error", async () => {
  const fetch = () => Promise.reject(new TypeError('Failed to fetch'))
  await expect(createClient({ url: mother.url, fetch, patienceMs: 0 }).call('GET /v1/me')).rejects.toThrow(
    `cannot reach Mother at ${mother.url}; check your connection`,
  )
})

it('reads a body with a BOM and CRLF, or none, whatever its content type', async () => {
  expect((await (await post('\ufeff{\r\n"uses": 2\r\n}\r\n')).json()).uses).toBe(2)
  expect((await post(undefined)).status).toBe(201)
})

it('tells a wrong path from a wrong method', async () => {
  expect((await post('{}', '/v1/nothing')).status).toBe(404)
  const response = await post('{}', '/v1/me')
  expect([response.status, response.headers.get('allow')]).toEqual([405, 'GET, PATCH'])
})
