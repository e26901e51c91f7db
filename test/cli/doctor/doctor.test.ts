import { once } from 'node:events'
import { createServer as createNetServer } from 'node:net'
import { join } from 'node:path'
import { createServer } from 'node:tls'
import { Aedes } from 'aedes'
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest'
import { examineDeployment } from '../../../cli/doctor/deployment.ts'
import { openAuthority } from '../../../infra/local/authority.ts'
import { smtpMail } from '../../../infra/local/smtp.ts'
import { MotherError } from '../../../shared/errors.ts'
import { type Mother, startMother, type TestTenant } from '../../support/mother.ts'
import { closedPort } from '../../support/smtp.ts'

const CHECKS =
  'api capacity mail installer enrolment certificate mqtt policy doorbell upload job presence pillar revocation sweeper clean-up'.split(
    ' ',
  )
let mother: Mother
let tenant: TestTenant
/** Ports' methods that a test replaces, as `{ broker: { ring } }`. */
let broken = {}

function breakable(deps) {
  const port = (name) =>
    new Proxy(deps[name], {
      get: (real, method) => broken[name]?.[method]?.(real) ?? real[method]?.bind?.(real) ?? real[method],
    })
  return {
    ...deps,
    get lambda() {
      return broken.lambda
    },
    get mail() {
      return broken.mail
    },
    get settings() {
      return { ...deps.settings, ...broken.settings }
    },
    ...Object.fromEntries(['table', 'blobs', 'broker', 'identities', 'renderer'].map((name) => [name, port(name)])),
  }
}

beforeAll(async () => {
  mother = await startMother({ wrap: breakable, quiet: true, settings: { sweepSeconds: 1 } })
  tenant = await mother.tenant('acme')
})
afterEach(() => {
  broken = {}
})
afterAll(() => mother.stop())

const tenantNames = async () => (await mother.operator.all('GET /v1/tenants')).map(({ name }) => name)
const named = (checks, wanted) => checks.filter(({ status }) => status === wanted).map(({ name }) => name)

describe('mother doctor', () => {
  it('passes against the embedded service, and deletes its tenant', async () => {
    const { code, stdout } = await tenant.cli(['doctor'], { env: { MOTHER_KEY: mother.operatorKey } })

    expect(
      stdout.match(/^ok +\S+/gm).map((line) => line.split(/ +/)[1]),
      stdout,
    ).toEqual(CHECKS)
    expect(code).toBe(0)
    await expect.poll(tenantNames).toEqual(['acme'])
  })

  it("works with a tenant's key, and leaves no minion or live token", async () => {
    const doctor = await tenant.cli(['doctor', '--json'])

    expect(doctor.json(), doctor.stdout).toMatchObject({ healthy: true })
    expect(await tenant.api.all('GET /v1/keys')).toEqual([])
    expect((await tenant.api.all('GET /v1/tokens')).filter(({ status }) => status === 'active')).toEqual([])
  })

  it('tells a limited key what it needs, and exits with 1', async () => {
    const { key } = await tenant.keyWith({ role: 'run' })

    const { code, stdout } = await tenant.cli(['doctor'], { env: { MOTHER_KEY: key } })

    expect(stdout).toMatch(/^FAILED +api .*\n +Remedy: use the operator key/)
    expect(code).toBe(1)
  })

  const silent = () => async () => {}
  const blind = () => async function* () {}
  const profile = () => ({ url: mother.url, key: mother.operatorKey })

  /**
   * Breaks ports during the checks named, whose waits alone are short: a slow machine then fails no other. It goes
   * from `last` straight to the clean-up.
   */
  function examineWith(during, throughout = {}, { last = '', seconds = 1 } = {}) {
    const interrupt = new AbortController()
    const patience = { seconds: 90, signal: interrupt.signal }
    broken = throughout
    return examineDeployment(profile(), patience, ({ name }) => {
      const next = during[CHECKS[CHECKS.indexOf(name) + 1]]
      broken = { ...throughout, ...next }
      patience.seconds = next ? seconds : 90
      if (name === last) interrupt.abort()
    })
  }

  it('names each broken part with a remedy, and goes on to the others', async () => {
    const checks = await examineWith(
      {
        capacity: { lambda: { quota: async () => 10, workers: 250 } },
        mail: { mail: smtpMail({ host: '127.0.0.1', port: await closedPort(), tls: 'none' }, 'mother@example.com') },
        installer: { settings: { publicUrl: 'not a URL' } },
        doorbell: { broker: { ring: silent } },
        upload: { blobs: { signUpload: (real) => (key) => real.signUpload(key, { size: 1, sha256: '0'.repeat(64) }) } },
        // Presence events are matched to minions by their thing.
        presence: {
          table: {
            dueKeys: blind,
            get: (real) => async (key) => (key.pk.includes('#things#') ? undefined : real.get(key)),
          },
        },
        pillar: { renderer: { compilePillar: () => async () => ({ result: { pillar: {} }, ms: 1 }) } },
        sweeper: {},
      },
      { table: { dueKeys: blind } },
    )

    expect(named(checks, 'failed')).toEqual([
      'capacity',
      'mail',
      'installer',
      'doorbell',
      'upload',
      'presence',
      'pillar',
      'sweeper',
    ])
    expect(checks.filter(({ status, remedy }) => status === 'failed' && !remedy)).toEqual([])
    expect(named(checks, 'skipped')).toEqual([])
  })

  const failing = () => () => Promise.reject(new Error('broken on purpose'))
  const revokeThenFail = (real) => (thing, id) => real.revoke(thing, id).then(failing())

  it.each([
    ['revokes nothing', failing, "a deleted minion's certificate was not refused"],
    ['cannot delete the thing', revokeThenFail, "a deleted minion's thing was not deleted"],
  ])('fails revocation when the registry %s, though the minion is disconnected', async (_, revoke, detail) => {
    const checks = await examineWith({ revocation: { identities: { revoke } } }, {}, { last: 'revocation', seconds: 3 })

    expect(checks.filter(({ status }) => status === 'failed')).toMatchObject([
      { name: 'revocation', detail: expect.stringContaining(detail) },
    ])
  })

  it('fails policy on a broker that allows everything, and job when the return does not come back', async () => {
    const lax = await Aedes.createBroker()
    const authority = await openAuthority(join(mother.dir, 'lax.json'))
    const server = createServer(await authority.serverCredentials(['127.0.0.1']), lax.handle).listen(0, '127.0.0.1')
    await once(server, 'listening')
    const endpoint = () => async () => ({ ports: [{ port: server.address().port }], ca: authority.ca })
    const other = { get: () => async () => Buffer.from('"other"'), signDownload: failing }

    const checks = await examineWith(
      { doorbell: {}, job: { blobs: other }, presence: {}, revocation: {} },
      { broker: { endpoint } },
      { last: 'revocation' },
    )
    server.close()
    lax.close()

    expect(checks.find(({ name }) => name === 'policy').detail).toBe("a minion may hear others' doorbells")
    expect(named(checks, 'failed')).toEqual(['policy', 'doorbell', 'job', 'presence', 'revocation'])
  })

  it('fails mqtt on a port that hangs up', async () => {
    const server = createNetServer((socket) => socket.destroy()).listen(0, '127.0.0.1')
    await once(server, 'listening')
    const endpoint = (real) => async () => ({ ...(await real.endpoint()), ports: [{ port: server.address().port }] })

    const checks = await examineWith({ mqtt: {} }, { broker: { endpoint } }, { last: 'mqtt' })
    server.close()

    expect(named(checks, 'failed')).toEqual(['mqtt'])
  })

  it('fails enrolment and clean-up when the service refuses them', async () => {
    const refuse = () => () => Promise.reject(new MotherError(409, 'broken', 'broken on purpose'))
    const table = { commit: refuse, mutate: refuse, replace: refuse }

    const checks = await examineWith({ enrolment: { table }, 'clean-up': { table } })
    broken = {}
    for (const name of await tenantNames()) {
      if (name !== 'acme') await mother.operator.call('DELETE /v1/tenants/{name}', { params: { name } })
    }

    expect(named(checks, 'failed')).toEqual(['enrolment', 'clean-up'])
  })

  it('skips what depends on a certificate that never comes', async () => {
    const issue = () => () => Promise.reject(new Error('broken on purpose'))

    const checks = await examineWith({ certificate: {} }, { identities: { issue } })

    expect(named(checks, 'failed')).toEqual(['certificate'])
    expect(named(checks, 'skipped')).toEqual(['mqtt', 'policy', 'doorbell', 'presence', 'revocation'])
  })

  it('cleans up when it is interrupted', async () => {
    const interrupt = new AbortController()

    const checks = await examineDeployment(profile(), { seconds: 90, signal: interrupt.signal }, ({ name }) => {
      if (name === 'enrolment') interrupt.abort()
    })

    expect(named(checks, 'passed')).toEqual(['api', 'capacity', 'mail', 'installer', 'enrolment', 'clean-up'])
    await expect.poll(tenantNames).toEqual(['acme'])
  })
})

describe('mother doctor MINION', () => {
  it('names the part of a minion that fails', async () => {
    const returns = { 'test.version': '3008.4', 'cp.list_states': ['top'], 'pillar.ls': ['_errors'] }
    const minion = await (await tenant.enrol('web-1')).serve(({ fun }) => ({ return: returns[fun] }))

    const { checks } = (await tenant.cli(['doctor', 'web-1', '--json'])).json()
    await minion.disconnect()

    expect(named(checks, 'passed')).toEqual(['key', 'presence', 'job', 'files'])
    expect(checks.at(-1)).toMatchObject({ name: 'pillar', status: 'failed', remedy: 'see `mother pillar show web-1`' })
  })

  it.each([
    ['job', 'test.version'],
    ['files', 'cp.list_states'],
  ])('fails %s when %s does, and presence once the minion has gone', async (check, failing) => {
    const minion = await (await tenant.enrol(check)).serve(({ fun }) => ({ retcode: Number(fun === failing) }))
    const failed = async () => named((await tenant.cli(['doctor', check, '--json'])).json().checks, 'failed')

    expect(await failed()).toEqual([check])
    await minion.disconnect()
    await expect.poll(failed).toEqual(['presence'])
  })

  it('says when no minion has that id', async () => {
    const { code, stdout } = await tenant.cli(['doctor', 'web-9'])

    expect(stdout).toContain('no minion has enrolled as web-9')
    expect(code).toBe(1)
  })
})
