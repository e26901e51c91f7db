/**
 * Fuzzes /v1 from its OpenAPI document. `SCHEMATHESIS` replaces `FLAGS`, so a long run is
 * `SCHEMATHESIS='--phases examples,coverage,fuzzing --max-examples 25 --seed 7' npx vitest run schemathesis`.
 */
import { execFile } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { isIP } from 'node:net'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { expect, it, onTestFinished, vi } from 'vitest'
import { startMother } from '../../../support/mother.ts'
import { saltEnv } from '../../../support/salt.ts'

// The address guard stays on, and no name resolves. A socket asks no resolver about an address, so that fails here.
vi.mock('../../../../shared/platform/outbound.ts', async (original) => {
  const outbound = await original()
  const nothing = () => Promise.reject(Object.assign(new Error('no such host'), { code: 'ENOTFOUND' }))
  const callOut = async (guard, url, options) =>
    isIP(outbound.checkUrl(guard, url).hostname.replace(/^\[|\]$/g, ''))
      ? nothing()
      : outbound.callOut(guard, url, options, nothing)
  return { ...outbound, callOut }
})

const at = (path: string) => fileURLToPath(new URL(path, import.meta.url))
const seeds = Object.values(import.meta.glob('../seeds/*.ts', { eager: true, import: 'default' }))
const FLAGS = process.env.SCHEMATHESIS ?? '--phases examples,fuzzing --max-examples 4 --seed 1'
const CHECKS = [
  'not_a_server_error',
  'status_code_conformance',
  'content_type_conformance',
  'response_headers_conformance',
  'response_schema_conformance',
]

it('gives schemathesis no 5xx, and no answer outside the document', async () => {
  const mother = await startMother({ settings: { openSignUp: true } })
  onTestFinished(() => mother.stop())
  expect(mother.deps.settings.allowPrivateWebhooks).toBe(false)
  const victim = await mother.tenant('fuzzed')
  const minion = await victim.enrol('web1', { category: 'production' })
  const seeded = { params: {}, queries: {}, bodies: {} }
  for (const seed of seeds) {
    const made = await seed({ mother, victim, minion, SECRET: 'seeded' })
    for (const part of Object.keys(seeded)) Object.assign(seeded[part], made[part])
  }
  const { name: spare } = await mother.tenant()
  const world = {
    ...seeded,
    own: [victim.name, victim.caller.key.id],
    spare: { tenants: spare, imports: spare, apikeys: seeded.params.apikeys },
  }
  const logins = { key: victim.key, operatorKey: mother.operatorKey }
  const config = Object.entries(logins).map(([scheme, key]) => `[auth.openapi.${scheme}]\nbearer = "${key}"\n`)
  writeFileSync(join(mother.dir, 'schemathesis.toml'), config.join(''))

  const args = [
    ...['run', `${mother.url}/v1/openapi.json`, '--checks', CHECKS.join(), '--max-redirects', '0'],
    ...['--generation-database', 'none', '--generation-with-security-parameters', 'false'],
    ...['--suppress-health-check', 'all', '--no-shrink', '--no-color', '--request-timeout', '60', ...FLAGS.split(' ')],
  ]
  const env = saltEnv({
    SCHEMATHESIS_HOOKS: at('hooks.py'),
    WORLD: JSON.stringify(world),
  })
  const { failed, report } = await new Promise((resolve) => {
    const options = { cwd: mother.dir, env, maxBuffer: 2 ** 26 }
    execFile(at('../../../../.venv/tools/bin/schemathesis'), args, options, (error, stdout, stderr) =>
      resolve({ failed: error?.code, report: stdout + stderr }),
    )
  })
  if (process.env.SCHEMATHESIS) console.log(report.slice(report.lastIndexOf('SUMMARY')))
  expect(failed, report.replace(/(.{300}).+/g, '$1…')).toBeUndefined()
  expect(mother.logs.filter(({ level }) => level === 'error')).toEqual([])

  // A run that met only refusals would have checked little.
  const answers = readFileSync(join(mother.dir, 'answers'), 'utf8').trim().split('\n')
  const operations = (status: RegExp) =>
    new Set(answers.filter((line) => status.test(line)).map((line) => line.slice(4)))
  const refusedOnly = [...operations(/^/)].filter((name) => !operations(/^2/).has(name))
  if (process.env.SCHEMATHESIS) console.log(answers.length, 'requests. Only refused:', refusedOnly)
  expect(refusedOnly.length, refusedOnly.join('\n')).toBeLessThan(operations(/^/).size / 4)
  expect((await victim.api.call('GET /v1/me')).tenant).toBe(victim.name)
}, 1_800_000)
