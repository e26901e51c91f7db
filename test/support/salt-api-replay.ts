/** Sends the exchanges that were recorded from a real salt-api, and compares the answers. */
import { readFileSync } from 'node:fs'
import { expect } from 'vitest'

const read = (path: string) => readFileSync(new URL(path, import.meta.url), 'utf8')

export const EXCHANGES = JSON.parse(read('../cases/salt-api.json'))
const DIFFERENCES = read('../../docs/salt-api.md').split('\n## Differences from salt-api\n')[1].split('\n## ')[0]

/** An answer may differ from the recording only under an entry of the manual's list. */
export function documented(row: string) {
  expect(DIFFERENCES).toContain(`\n- **${row}.** `)
}

/** What no two runs share. A value of another form stays, and so fails. */
const VOLATILE: [RegExp, string][] = [
  [/\b\d{20}\b/g, '<jid>'],
  [/"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}"/g, '"<stamp>"'],
  [/"(\d{4}, [A-Z][a-z]{2} \d\d )?\d\d:\d\d:\d\d(\.\d{6})?"/g, '"<time>"'],
  [/"(start|expire|duration)":\d+(\.\d+)?/g, '"$1":0'],
  [/"token":"\w{40,}"/g, '"token":"<token>"'],
  [/"([\da-f]{2}:){31}[\da-f]{2}"/g, '"<fingerprint>"'],
  [/"300\d\.\d+"/g, '"<version>"'],
]

export function steady(value) {
  // A dict by jid would fold into one entry.
  const json = JSON.stringify(value, (_, each) =>
    /^\d{20}$/.test(Object.keys(each ?? {})[0]) ? { 'by jid': Object.values(each) } : each,
  )
  return JSON.parse(VOLATILE.reduce((text, [pattern, mask]) => text.replace(pattern, mask), json))
}

/** `standIns` pairs each stand-in of the recording with what takes its place. */
export async function replay(url: string, { request, response: recorded }, standIns: [RegExp, string][], more = {}) {
  const filled = standIns.reduce((text, [standIn, real]) => text.replace(standIn, real), JSON.stringify(request))
  const { method, path, headers, body } = JSON.parse(filled)
  const response = await fetch(url + path, {
    method,
    headers: { ...headers, ...more },
    body: typeof body === 'string' || body === null ? body : JSON.stringify(body),
  })
  const text = await response.text()
  const type = response.headers.get('content-type')
  return {
    recorded: { ...recorded, body: steady(recorded.body) },
    status: response.status,
    headers: response.headers,
    text,
    type,
    body: steady(type.includes('json') ? JSON.parse(text) : text),
  }
}
