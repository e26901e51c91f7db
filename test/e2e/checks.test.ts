/** A real minion's checks, from a release to a webhook, and what else keeps a newcomer's server in line. */

import { readFileSync, statSync } from 'node:fs'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { pushProject } from '../../cli/project/push.ts'
import { alertsOf, receiver, serve } from '../support/alerts.ts'
import { scratchFolders } from '../support/folders.ts'
import { inThisLane } from '../support/lanes.ts'
import { startMother } from '../support/mother.ts'
import { minionAt, runInstallScript, saltBin } from '../support/salt.ts'

const folder = scratchFolders()
const mother = await startMother({ settings: { allowPrivateWebhooks: true } })
afterAll(() => mother.stop())

const SECRET = 'hunter2'
const NIGHTLY = readFileSync(new URL('../../formulas/templates/common/pillar/nightly.sls', import.meta.url), 'utf8')
const check = (name: string, settings) => `${name}:\n  test.nop:\n    - mother_check: ${JSON.stringify(settings)}\n`
const PASSES = { command: 'true' }

describe.each(inThisLane(['3008', '3006']))('Salt %s', (salt) => {
  const minion = minionAt(folder(), { id: 'web1', salt })
  let tenant

  const push = (site: string, pillar = '') =>
    pushProject(
      tenant.api,
      folder({
        'pillar/top.sls': "base: {'*': [nightly, mine]}",
        'pillar/nightly.sls': NIGHTLY,
        'pillar/mine.sls': pillar,
        'salt/top.sls': "base: {'G@mother:category:production': [site]}",
        'salt/site.sls': site,
        'salt/extra.sls': check('extra', PASSES),
      }),
    )
  const run = async (fun, arg = [], kwarg = {}) => (await tenant.run('web1', fun, { arg, kwarg })).minions.web1
  const inForce = async () => Object.keys((await run('mother.checks')).return.checks)
  const reported = () => tenant.api.all('GET /v1/minions/{id}/checks', { params: { id: 'web1' } })

  beforeAll(async () => {
    tenant = await mother.tenant()
  })
  afterAll(() => minion.stop())

  it('tells a first install that it has no category, in a few lines and with the command that mends it', async () => {
    await push(check('first', PASSES))
    const options = ['--id', 'web1', '--root', minion.root, '--salt-bin', saltBin(salt), '--apply']
    const { code, stdout, stderr } = await runInstallScript(mother.url, ['--token', await tenant.token(), ...options])

    expect([code, stderr], stdout).toEqual([2, ''])
    expect(stdout).toContain('has no category. Give it one with `mother minion set web1 --category NAME`')
    expect(stdout).not.toContain('master log')
    const log = stdout.match(/The full output is in (.*)\.$/m)[1]
    expect([statSync(log).mode & 0o777, readFileSync(log, 'utf8')]).toEqual([
      0o600,
      expect.stringMatching(/Failed: +1/),
    ])
    await tenant.cli(['minion', 'set', 'web1', '--category', 'production'])
    await minion.start()
  })

  it('refuses a mistaken check before any state runs, in a test run too', async () => {
    const typo = check('typo', { http: `http://a/?key=${SECRET}`, stauts: 200 })
    const misplaced = 'misplaced:\n  test.nop:\n    - mother_checks: {disk: /}\n'
    await push(typo + misplaced, 'mother_checks: {root: {disk: /, free: 10}}')

    expect(await run('state.apply', [], { test: true })).toMatchObject({
      status: 'failed',
      return: [
        expect.stringMatching(/^The check 'typo' in SLS 'site' has no setting `stauts`; use one of: [a-z_, ]+$/),
        "The check 'misplaced' in SLS 'site' must be the argument `mother_check` of a `test.nop` state",
        "The check 'root' in pillar mother_checks needs `free` to be a share such as 10%, or a size such as 2G",
      ],
    })
  })

  it('keeps the checks of the last real highstate, and no others', async () => {
    const pillar = 'mother_checks: {unwanted: false, root: {disk: /, free: 1K}}'
    await push(check('old', PASSES) + check('unwanted', { command: 'false' }), pillar)
    expect((await minion.call('state.apply')).code).toBe(0)
    expect(await inForce()).toEqual(['old', 'root'])

    await push(`${check('new', PASSES)}broken: test.fail_without_changes`)
    await run('state.apply', [], { test: true })
    await run('state.apply', ['extra'])
    expect(await inForce()).toEqual(['extra', 'old', 'root'])
    await run('state.apply')
    expect(await inForce()).toEqual(['new'])
    await push('')
    await run('state.apply')
    expect(await inForce()).toEqual([])
  })

  it("applies the current release by a new project's nightly schedule, and reports the result", async () => {
    await push(check('overnight', PASSES))
    const schedules = async () => (await run('schedule.list', [], { return_yaml: false })).return
    await expect.poll(schedules).toMatchObject({ nightly: { enabled: true, splay: 3600 } })
    expect((await run('schedule.show_next_fire_time', ['nightly'])).return.next_fire_time).toMatch(/T03:\d\d:\d\d$/)
    await run('schedule.run_job', ['nightly'])

    await expect.poll(reported).toMatchObject([{ name: 'overnight', status: 'passing' }])
    await expect
      .poll(() => tenant.api.call('GET /v1/minions/{id}', { params: { id: 'web1' } }))
      .toMatchObject({ conformity: { status: 'in-line' } })
  })

  it('opens an alert that names a failing check and none of its secrets, and resolves it', async () => {
    const hook = await receiver(tenant, { events: ['minion.unhealthy', 'alert.resolved'] })
    const heard = () => hook.events().filter(({ data }) => data.kind === 'minion.unhealthy')
    let status = 502
    const url = await serve((_, response) => response.writeHead(status).end(SECRET))
    const site = { http: `${url}/?key=${SECRET}`, every: 1, alert_after: 1 }
    await push('a: test.nop', JSON.stringify({ mother_checks: { 'shop-answers': site } }))
    await run('state.apply')

    const found = { kind: 'http', ok: false, reason: 'answered 502, not 200-399' }
    expect(await run('mother.checks')).toMatchObject({ retcode: 1, return: { checks: { 'shop-answers': found } } })
    await expect.poll(heard).toMatchObject([{ data: { summary: 'the check shop-answers answered 502, not 200-399' } }])
    expect((await tenant.cli(['minion', 'checks', 'web1'])).stdout).toMatch(
      /shop-answers +http +failing .* answered 502/,
    )

    await minion.kill()
    status = 200
    await minion.start()
    await expect.poll(heard).toMatchObject([{}, { data: { resolution: 'its checks pass again' } }])
    const all = [hook.events(), await alertsOf(tenant, { status: 'all' }), await reported(), await minion.log()]
    expect(JSON.stringify(all)).not.toContain(SECRET)
  })
})
