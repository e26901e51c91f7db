import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { afterAll, expect, it } from 'vitest'
import { Server } from '../shared/ships/support.ts'
import { CLI } from '../support/cli.ts'
import { scratchFolders } from '../support/folders.ts'
import { startMother } from '../support/mother.ts'

const mother = await startMother()
const tenant = await mother.tenant()
const folder = scratchFolders()
const server = await Server.enrol(tenant, 'web1')
await server.minion.serve((job) => server.answer(job))
afterAll(async () => {
  await server.minion.disconnect()
  await mother.stop()
})
const project = (version: string) => folder({ 'salt/version': version, 'salt/top.sls': 'base: {}' })

it('says that a push applies nothing, and ships only when told to', async () => {
  const { stdout } = await tenant.cli(['push', project('v1')])
  expect(stdout).toMatch(/1 minion reads base\. Nothing is applied.*mother ship --release \w+ --env base\n$/s)
  const unasked = await tenant.cli(['ship', '--release', 'base'])
  expect(unasked).toMatchObject({ code: 64, stderr: expect.stringMatching(/\+v1.*Pass --yes/s) })
  expect(server.log).toEqual([])
})

it('goes on after Ctrl-C, and can then be cancelled and watched', async () => {
  let goOn: () => void
  const applying = new Promise((started) => {
    server.instead = async ({ fun, kwarg }) => {
      if (fun !== 'state.apply' || kwarg.test || goOn) return
      await new Promise((resolve) => {
        goOn = resolve
        started(undefined)
      })
    }
  })
  const env = { MOTHER_URL: mother.url, MOTHER_KEY: tenant.key, XDG_CONFIG_HOME: folder() }
  const child = spawn(process.execPath, [CLI, 'ship', project('v2'), '--yes'], { env })
  const [stdout, closed] = [text(child.stdout), once(child, 'close')]
  let progress = ''
  child.stderr.on('data', (chunk) => (progress += chunk))
  await applying
  await expect.poll(() => progress, { timeout: 20_000 }).toContain('Applying to the canary')
  child.kill('SIGINT')
  expect([(await closed)[0], await stdout]).toEqual([3, expect.stringContaining('mother ship --watch --env base')])

  const cancelling = tenant.cli(['ship', '--cancel'])
  await expect.poll(async () => (await tenant.api.all('GET /v1/ships'))[0].cause, { timeout: 20_000 }).toBeTruthy()
  goOn()
  expect(await cancelling).toMatchObject({ code: 3, stdout: expect.stringMatching(/^Stopped: cancelled.*Went back/s) })
  expect(server.log).toEqual(['check', 'apply v2', 'apply v1', 'check'])
  expect((await tenant.cli(['ship', '--watch', '--json'])).json()).toMatchObject({ counts: { restored: 1 } })
})

it('names the access that a rollback grants before the environment moves', async () => {
  const current = async () => (await tenant.api.all('GET /v1/releases')).find((row) => row.current).id
  const withAnn = folder({ 'salt/version': 'ann', 'salt/top.sls': 'base: {}', 'salt/libmother/access.jinja': '' })
  await tenant.cli(['push', withAnn])
  const earlier = await current()
  await tenant.cli(['push', project('no-ann')])
  const later = await current()
  const seen = []
  server.instead = async (job) => {
    seen.push([job.kwarg.test, await current()])
    const ann = { 'test_|-ann_|-Grants access: ann gets sudo_|-nop': { result: null, changes: {} } }
    return { return: ann, releases: (await server.read(job.pin)).releases }
  }

  const back = await tenant.cli(['release', 'rollback'])
  expect(back).toMatchObject({ code: 0, stderr: expect.stringContaining('grants access:\n  ann gets sudo, on web1') })
  expect(await current()).toBe(earlier)
  await tenant.cli(['release', 'rollback', later])
  await tenant.cli(['release', 'rollback', earlier, '--no-plan'])
  expect([seen, await current()]).toEqual([[[true, later]], earlier])
})
