import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { DAY } from '../../shared/time.ts'
import { FakeMinion } from '../support/fake-minion.ts'
import { startMother } from '../support/mother.ts'

const TYPES = [
  ...['key.pending', 'key.denied', 'release.pushed', 'job.finished', 'webhook.test'],
  ...['minion.failing', 'alert.resolved', 'minion.stale', 'minion.unconfigured', 'minion.recovered'],
  ...['minion.enrolled', 'minion.unhealthy', 'ship.finished', 'schedule.stopped'],
]

async function cancelledShip({ api }, minion: FakeMinion, release: string) {
  const { id } = await api.call('POST /v1/plans', { body: { environment: 'base', release } })
  await minion.work(async ({ pin }) => {
    await minion.call('POST', 'pillar', { pin })
    const states = { highstate: true, test: true, succeeded: 0, changed: 0, failed: 0 }
    return { return: {}, states, releases: { base: release } }
  })
  await api.call('GET /v1/plans/{id}', { params: { id }, query: { wait: 20 } })
  await api.call('POST /v1/ships', { body: { plan: id } })
  await api.call('POST /v1/ships/{id}/cancel', { params: { id } })
}

/** Makes each thing happen that a webhook hears of, and gives the first body of each type. */
export async function webhookBodies(project: string) {
  const mother = await startMother({ settings: { allowPrivateWebhooks: true } })
  const bodies = {}
  const server = createServer(async (request, response) => {
    const body = await json(request)
    bodies[body.type] ??= body
    response.end()
  })
  async function heard(type: string) {
    for (let tries = 0; !bodies[type]; tries++) {
      assert(tries < 400, `no webhook of the type ${type} came`)
      await Promise.all([mother.advance(500), sleep(100)])
    }
  }
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening')
    const tenant = await mother.tenant('acme')
    const hook = await tenant.api.call('POST /v1/webhooks', {
      body: { url: `http://127.0.0.1:${server.address().port}` },
    })
    await tenant.api.call('POST /v1/webhooks/{id}/test', { params: { id: hook.id } })
    await tenant.api.call('PUT /v1/nodegroups/{name}', { params: { name: 'web' }, body: { definition: 'web*' } })
    const pushed = await tenant.cli(['push', project, '--json'], { env: { XDG_CACHE_HOME: mother.dir } })
    assert.equal(pushed.code, 0, pushed.stderr)
    const minion = await tenant.enrol('web1', { contact: 'ann', category: 'production' })
    await tenant.enrol('new1', { manual: true, contact: 'ann' })
    const twin = await FakeMinion.create({ url: mother.url, id: 'web1', now: mother.now })
    await assert.rejects(twin.enrol(await tenant.token({ contact: 'bob' })), { code: 'key_denied' })

    for (const failed of [1, 0]) {
      await tenant.start('web1', 'state.apply')
      const states = { highstate: true, test: false, succeeded: 1, changed: 0, failed }
      await minion.work(() => ({ retcode: 2 * failed, return: {}, states }))
      for (const type of ['job.finished', failed ? 'minion.failing' : 'alert.resolved']) await heard(type)
    }
    const check = { name: 'site', kind: 'http', status: 'failing', reason: 'answered 502' }
    await minion.call('PUT', 'checks', { checks: [check] })
    await heard('minion.unhealthy')
    await cancelledShip(tenant, minion, pushed.json().release)
    await heard('ship.finished')
    const body = { cron: '@daily', job: { tgt: 'nobody', fun: 'test.ping' } }
    await tenant.api.call('PUT /v1/schedules/{name}', { params: { name: 'nightly' }, body })

    await mother.advance(30 * DAY)
    await heard('minion.stale')
    await minion.sync()
    for (const type of TYPES) await heard(type)
    return bodies
  } finally {
    server.close().closeAllConnections()
    await mother.stop()
  }
}
