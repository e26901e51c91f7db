/** Schedules, `salt-call` and the daemon, where Mother must do more than a master does, or refuse. */

import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { pushProject } from '../../cli/project/push.ts'
import { scratchFolders } from '../support/folders.ts'
import { inThisLane } from '../support/lanes.ts'
import { type Mother, startMother, type TestTenant } from '../support/mother.ts'
import { installMinion, runProcess, type SaltMinion, saltBin } from '../support/salt.ts'

const folder = scratchFolders()
let mother: Mother
beforeAll(async () => {
  mother = await startMother()
})
afterAll(() => mother.stop())

describe.each(inThisLane(['3008', '3006']))('Salt %s', (salt) => {
  const out = folder()
  const written = (name: string) => (existsSync(join(out, name)) ? readFileSync(join(out, name), 'utf8') : '')
  const append = (word: string) => `${word}:\n  cmd.run:\n    - name: echo ${word} >> ${out}/order\n`
  const ext = folder({
    '_engines/lab.py': `def start():\n    open('${out}/engine', 'w').write(__pillar__.get('app', 'UNSET'))\n    __import__('signal').pause()\n`,
    '_modules/lab.py': `def note():\n    open('${out}/noted', 'a').write('[' + __pillar__.get('app', '') + ']')\n\n\ndef size(n):\n    return 'x' * n\n`,
    '_grains/lab.py': `import os, time\n\n\ndef lab():\n    while os.path.exists('${out}/hang'):\n        time.sleep(0.2)\n    return {'bulk': 'x' * 300_000} if os.path.exists('${out}/bulk') else {}\n`,
  })
  const BROKEN = 'app: {{ nothing.here }}'
  let tenant: TestTenant
  let minion: SaltMinion

  const push = (pillar: string) =>
    pushProject(
      tenant.api,
      folder({
        'pillar/top.sls': "base: {'*': [site]}",
        'pillar/site.sls': pillar,
        'salt/top.sls': "base: {'*': [high]}",
        'salt/high.sls': `${append('highstate')}fails:\n  cmd.run:\n    - name: test ! -e ${out}/fail\n`,
        'salt/gate.sls': `wait:\n  cmd.run:\n    - name: touch ${out}/waiting; until [ -e ${out}/open ]; do sleep 0.2; done\n${append('gate')}`,
        'salt/named.sls': append('named'),
        'salt/timed.sls': append('timed'),
        'salt/nested.sls': `nested:\n  cmd.run:\n    - name: ${saltBin(salt)}/salt-call -c {{ opts.config_dir }} state.apply named queue=True\n`,
        'salt/app.j2': '{{ pillar.app }}',
      }),
    )
  const run = async (fun, arg = [], kwarg = {}) => (await tenant.run('web-1', fun, { arg, kwarg })).minions['web-1']
  const conformity = async () =>
    (await tenant.api.call('GET /v1/minions/{id}', { params: { id: 'web-1' } })).conformity?.status
  /** The runs of a function that the minion started by itself, newest first. */
  async function ownRuns(fun: string) {
    const { items } = await tenant.api.call('GET /v1/jobs', { query: { limit: 200 } })
    const own = items.filter((job) => job.fun === fun && job.origin)
    const jobs = await Promise.all(own.map(({ jid }) => tenant.api.call('GET /v1/jobs/{jid}', { params: { jid } })))
    return jobs.map((job) => job.minions['web-1'])
  }

  beforeAll(async () => {
    tenant = await mother.tenant()
    await push('app: shop')
    // The service now fails to compile the pillar of this minion, which has never had any.
    await push(`{% if grains.id %}${BROKEN}{% endif %}`)
    const config = {
      module_dirs: [ext],
      engines: [{ lab: {} }],
      mother_grains_timeout: 15,
      schedule: {
        note: { function: 'lab.note', hours: 1, run_on_start: true },
        copied: { function: 'test.ping', days: 9, from_mother_pillar: true },
      },
    }
    const dir = join(mother.dir, salt)
    minion = await installMinion({ url: mother.url, token: await tenant.token(), id: 'web-1', dir, salt, config })
    writeFileSync(join(minion.root, 'var/lib/mother/mirrored.json'), '{}')
    await minion.start()
  })

  afterAll(() => {
    rmSync(join(out, 'hang'), { force: true })
    return minion?.stop()
  })

  it('fails a turn or a job while there is no pillar, and starts other engines once there is', async () => {
    await expect.poll(() => ownRuns('lab.note')).toMatchObject([{ status: 'failed', retcode: 5 }])
    expect(await run('lab.note')).toMatchObject({ status: 'failed', retcode: 5 })
    expect((await run('cmd.run', ['echo mended'])).return).toBe('mended')
    expect([written('noted'), written('engine')]).toEqual(['', ''])

    await push('app: shop')
    await run('schedule.run_job', ['note'])
    await expect.poll(() => written('noted')).toBe('[shop]')
    await expect.poll(() => written('engine')).toBe('shop')
  })

  it("drops the copies of pillar's schedule that the first release saved", async () => {
    const names = async () => Object.keys((await run('schedule.list', [], { return_yaml: false })).return)
    await expect.poll(names).toEqual(['note'])
  })

  it('fails whatever reads pillar after a pillar error, and no longer lets a schedule use the old one', async () => {
    await push(BROKEN)
    const readers = [
      ['cmd.run', ['echo {{ pillar.app }}'], { template: 'jinja' }],
      ['cp.get_template', ['salt://app.j2', join(out, 'app')]],
      ['cp.get_file', ['salt://app.j2', `${out}/{{ pillar.app }}`, 'base', false, 'jinja']],
      ['config.get', ['app']],
      ['saltutil.refresh_pillar'],
    ]
    for (const [fun, arg, kwarg] of readers) {
      const result = await run(fun, arg, kwarg)
      expect(result, fun).toMatchObject({ status: 'failed', retcode: 5 })
      expect(result.return[1]).toMatch(/site\.sls\D+1/)
    }
    expect([written('app'), written('shop')]).toEqual(['', ''])
    expect(await run('grains.get', ['id'])).toMatchObject({ status: 'succeeded', return: 'web-1' })
    const called = await minion.call('lab.size', '1')
    expect([called.code, called.value[1]]).toEqual([5, expect.stringContaining('site.sls')])

    await run('schedule.run_job', ['note'])
    await expect.poll(async () => (await ownRuns('lab.note')).map(({ retcode }) => retcode)).toEqual([5, 0, 5])
    expect(written('noted')).toBe('[shop]')
    await push('app: shop')
  })

  it('has `salt-call` and a schedule wait for a running job, and then run what they named', async () => {
    await run('schedule.add', ['timed'], {
      function: 'state.apply',
      job_args: ['timed'],
      job_kwargs: { queue: true },
      days: 9,
      // Salt 3008 would start a turn of its own at once, which would race those below.
      run_on_start: false,
    })
    const job = await tenant.start('web-1', 'state.apply', { arg: ['gate'] })
    await expect.poll(() => existsSync(join(out, 'waiting'))).toBe(true)
    const called = minion.call('state.apply', 'named', 'queue=True')
    await run('schedule.run_job', ['timed'])
    await expect.poll(async () => (await minion.log()).split('Waiting for the state run').length - 1).toBe(2)
    // The waiting turn counts against `maxrunning`.
    await run('schedule.run_job', ['timed'])
    await run('schedule.list') // The daemon answers this after it has heard the other.
    expect(written('order')).toBe('')

    writeFileSync(join(out, 'open'), '')
    expect((await tenant.wait(job.jid)).minions['web-1'].status).toBe('succeeded')
    expect((await called).code).toBe(0)
    await expect.poll(() => ownRuns('state.apply')).toMatchObject([{ status: 'succeeded' }, { status: 'succeeded' }])
    expect(written('order')).toMatch(/^gate\n(named\ntimed|timed\nnamed)\n$/)
  })

  it('refuses a state run that another state run starts and waits for', async () => {
    const before = written('order')
    const result = await run('state.apply', ['nested'])
    expect(result.status).toBe('failed')
    expect(JSON.stringify(result.return)).toContain('is running as PID')
    expect(written('order')).toBe(before)
  })

  it("sets conformity from `salt-call`'s highstates, failures included", async () => {
    writeFileSync(join(out, 'fail'), '')
    expect((await minion.call('state.apply')).code).toBe(2)
    await expect.poll(conformity).toBe('failing')
    rmSync(join(out, 'fail'))
    expect((await minion.call('state.apply')).code).toBe(0)
    await expect.poll(conformity).toBe('changed')
  })

  it('keeps the grains that it has reported when `salt-call` skips them', async () => {
    await minion.call('--skip-grains', 'saltutil.refresh_grains')
    expect((await tenant.api.call('GET /v1/minions/{id}', { params: { id: 'web-1' } })).grains.kernel).toBe('Linux')
  })

  it('says so when grains or the mine pass their limit, and keeps what fits up to date', async () => {
    writeFileSync(join(out, 'bulk'), '')
    const set = await run('grains.setval', ['role', 'new'])
    expect([set.status, set.return]).toEqual(['failed', expect.stringMatching(/has run, but .* lacks .bulk./)])
    expect(Object.keys((await tenant.run('role:new', 'test.ping', { tgtType: 'grain' })).minions)).toEqual(['web-1'])
    expect((await run('state.apply')).return[1]).toContain('grains_blacklist')
    await expect.poll(async () => (await ownRuns('saltutil.refresh_grains'))[0].status).toBe('failed')
    rmSync(join(out, 'bulk'))
    expect((await run('saltutil.refresh_grains')).status).toBe('succeeded')

    await push('app: shop\nmine_functions:\n  test.ping: []\n  big: [{mine_function: lab.size}, 3000000]')
    expect((await run('saltutil.refresh_pillar')).status).toBe('succeeded')
    await expect
      .poll(() => ownRuns('mine.update'))
      .toMatchObject([{ return: expect.stringContaining('no room for big') }])
    expect((await run('mine.get', ['*', 'test.ping'])).return).toEqual({ 'web-1': true })
    expect((await run('mine.get', ['*', 'big'])).status).toBe('failed')
    await push('app: shop')
  })

  it('gives no default for a secret of a Vault that it cannot reach', async () => {
    const read = await run('vault.read_secret', ['secret/db'], { default: 'changeme' })
    // Salt 3008 has no such module of its own.
    const why = salt === '3006' ? 'no master to give it a Vault token' : 'is not available'
    expect([read.status, read.return]).toEqual(['failed', expect.stringContaining(why)])
  })

  it('goes on with jobs while a custom grain hangs', async () => {
    writeFileSync(join(out, 'hang'), '')
    const refresh = await run('sys.reload_modules')
    expect([refresh.status, refresh.return]).toEqual(['failed', expect.stringContaining('did not load within 15 s')])
    expect((await run('cmd.run', [`rm ${out}/hang`])).status).toBe('succeeded')
    expect((await run('saltutil.refresh_grains')).status).toBe('succeeded')
  })

  it('restarts and kills the daemon, and leaves no second one', async () => {
    const pid = () => Number(readFileSync(join(minion.root, 'var/run/salt-minion.pid'), 'utf8'))
    const lives = (process: number | string) => {
      try {
        return readFileSync(`/proc/${process}/cmdline`, 'utf8').includes(minion.root)
      } catch {
        return false
      }
    }
    await minion.stop()
    await runProcess(join(saltBin(salt), 'salt-minion'), ['-c', join(minion.root, 'etc/salt'), '-d'])
    const grain = async () =>
      (await tenant.run('web-1', 'grains.get', { arg: ['pid'], queueFor: 200 })).minions['web-1'].return
    const first = await grain()
    expect(first).toBe(pid())

    expect(await run('minion.restart')).toMatchObject({ status: 'succeeded', return: { killed: first } })
    const second = await grain()
    expect([second, lives(first)]).toEqual([pid(), false])
    expect(await run('minion.kill')).toMatchObject({ status: 'succeeded', return: { killed: second } })
    await expect.poll(() => readdirSync('/proc').filter(lives)).toEqual([])
  })
})
