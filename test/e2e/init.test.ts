import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, it } from 'vitest'
import { scratchFolders } from '../support/folders.ts'
import { startMother } from '../support/mother.ts'
import { installMinion } from '../support/salt.ts'

const folder = scratchFolders()
const mother = await startMother()
afterAll(() => mother.stop())
const tenant = await mother.tenant()

/** The grains are fixed, so that this passes on any host. Nothing is ever applied. */
const config = { grains: { os: 'Debian', os_family: 'Debian', osrelease: '12', osmajorrelease: 12 } }
const minionIn = async (category, salt) =>
  installMinion({
    url: mother.url,
    token: await tenant.token({ category }),
    id: category,
    dir: mother.dir,
    salt,
    config,
  })
const [vagrant, staging, production] = await Promise.all([
  minionIn('vagrant', '3008'),
  minionIn('staging', '3008'),
  minionIn('production', '3006'),
])

async function succeed(args, options = {}) {
  const { code, stderr } = await tenant.cli(args, options)
  expect(code, stderr).toBe(0)
  expect(stderr).not.toContain('warning')
}

async function pushNew(kind) {
  const dir = folder()
  await succeed(['init', kind, dir])
  await succeed(['push', dir])
  return dir
}

async function stateIds(minion) {
  const { value, stdout, stderr } = await minion.call('state.show_highstate')
  expect(value, stdout + stderr).toHaveProperty('baseline-sshd')
  return Object.keys(value)
}

it.each([
  ['static', 'static-site-web-nginx'],
  ['node', 'node-app-web-deploy'],
  ['php', 'mariadb-user-php-web'],
  ['wordpress', 'wordpress-site-web-install'],
])('a new %s project is pushed, and renders on a real minion', async (kind, state) => {
  await pushNew(kind)
  const ids = await stateIds(vagrant)

  expect(ids).toContain(state)
  expect(ids).not.toContain('auto-upgrades-packages')
})

it('a new project applies itself nightly, except in Vagrant', async () => {
  const nightly = async (minion) => (await minion.call('pillar.items', 'unmask=True')).value.schedule?.nightly.function

  expect(await Promise.all([vagrant, staging, production].map(nightly))).toEqual([
    undefined,
    'state.apply',
    'state.apply',
  ])
})

it("production refuses WordPress until its administrator's password is stored", async () => {
  await pushNew('wordpress')
  const { value } = await production.call('state.show_highstate')
  expect(value[0]).toContain('wordpress:sites:web:admin_password must be set')

  const key = 'wordpress:sites:web:admin_password'
  await succeed(['pillar', 'set', key, '--category', 'production'], { input: 'correct horse battery' })

  expect(await stateIds(production)).toEqual(
    expect.arrayContaining(['wordpress-site-web-certificate', 'auto-upgrades-packages']),
  )
})

it('a project goes from a laptop to staging to production and back, and each keeps its own secret', async () => {
  const dir = await pushNew('wordpress')
  const mother = async (...args) => {
    const { code, stdout, stderr } = await tenant.cli(args)
    expect(code, stderr).toBe(0)
    return stdout + stderr
  }
  const key = 'wordpress:sites:web:admin_password'
  await mother('pillar', 'set', key, 'correct horse battery', '--category', 'production')
  await mother('pillar', 'set', key, 'only for staging', '--category', 'staging')
  const common = join(dir, 'pillar/common.sls')
  const setZone = (zone) =>
    writeFileSync(common, readFileSync(common, 'utf8').replace(/timezone: .*/, `timezone: ${zone}`))
  const site = async (minion) => {
    const { baseline, wordpress } = (await minion.call('pillar.items', 'unmask=True')).value
    return [baseline.timezone, wordpress.sites.web.domains[0], wordpress.sites.web.admin_password]
  }

  expect(await mother('push', dir, '--env', 'staging')).toContain('the category staging reads the environment staging')
  await mother('release', 'promote', 'staging', '--to', 'production')
  setZone('Asia/Tokyo')
  await mother('push', dir, '--env', 'staging')
  setZone('Europe/Oslo')
  await mother('push', dir)
  expect(await Promise.all([vagrant, staging, production].map(site))).toEqual([
    ['Europe/Oslo', 'localhost', undefined],
    ['Asia/Tokyo', 'staging.example.com', 'only for staging'],
    ['Etc/UTC', 'example.com', 'correct horse battery'],
  ])

  const prying = await staging.call('pillar.items', 'pillarenv=production', 'unmask=True')
  expect(prying.stdout + prying.stderr).toContain('may not read the environment')
  expect(prying.stdout).not.toContain('correct horse')

  const highstate = async (...args) => JSON.stringify((await production.call('state.show_highstate', ...args)).value)
  await mother('release', 'promote', 'staging', '--to', 'production')
  expect(await highstate('saltenv=production')).toContain('Asia/Tokyo')
  await mother('release', 'rollback', '--env', 'production')
  expect(await highstate()).toContain('Etc/UTC')
})
