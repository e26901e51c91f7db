/** From an empty tenant to a mended highstate, in Chromium, with a real minion. */
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, afterEach, expect, it } from 'vitest'
import { pushProject } from '../../cli/project/push.ts'
import { launchBrowser } from '../support/browser.ts'
import { scratchFolders } from '../support/folders.ts'
import { startMother } from '../support/mother.ts'
import { installMinion } from '../support/salt.ts'
import { openTab } from '../support/tab.ts'

const MARKUP = '<script>document.title="run"</script><img src=x onerror="document.title=\'run\'">'

const mother = await startMother()
const folder = scratchFolders()
const out = folder()
const tenant = await mother.tenant('acme')
const browser = await launchBrowser()
const { page, complaints, click, sees, check } = await openTab(browser, mother)
const dialog = page.getByRole('dialog')
let web

afterEach(() => expect(complaints.splice(0)).toEqual([]))
afterAll(async () => {
  await browser.close()
  await web?.stop()
  await mother.stop()
})

const site = (checkConfig: string) => ({
  'salt/top.sls': "base:\n  '*': [site]\n",
  'salt/site.sls': `
site-config:
  file.managed:
    - name: ${out}/site.conf
    - contents: listen ${checkConfig === 'true' ? 80 : 443}
check-config:
  cmd.run:
    - name: '${checkConfig}'
reload:
  cmd.run:
    - name: touch ${out}/reloaded
    - require: [check-config]
`,
})

it('logs in by a link, makes a token and watches a server arrive', async () => {
  await page.goto(mother.url)
  await sees('Log in to Mother')
  await check('login')

  await page.goto((await tenant.cli(['console'])).stdout.trim())
  await sees('Add your first server')
  expect(page.url()).not.toContain('#')
  await click('Make a token')
  await click('Copy')
  await sees('Copied')
  const line = await page.evaluate(() => navigator.clipboard.readText())
  expect(line).toMatch(`curl -fsS ${mother.url}/install.sh | sh -s -- --token `)

  const config = { grains: { motd: MARKUP, [MARKUP]: 'as a name' } }
  web = await installMinion({ url: mother.url, token: line.split(' ').at(-1), id: 'web-1', dir: mother.dir, config })
  await sees('web-1 has joined')
  await web.start()
  await check('first-server')
})

it('shows a grain that holds markup as text', async () => {
  await click('web-1')
  await click('Grains')
  await page.getByRole('searchbox').fill('onerror')
  await expect.poll(() => page.locator('tbody tr').count()).toBe(2)
  expect(await page.getByText(MARKUP, { exact: true }).count()).toBe(2)
  expect(await page.locator('main script, main img').count()).toBe(0)
  expect(await page.title()).toBe('web-1 · Mother')
})

it('runs a highstate that fails, and puts the cause first', async () => {
  await pushProject(tenant.api, folder(site('true')), { message: 'Plain site' })
  await tenant.run('web-1', 'state.single', {
    arg: ['file.managed', `${out}/site.conf`],
    kwarg: { contents: 'listen 80' },
  })
  await pushProject(tenant.api, folder(site('echo no certificate >&2; exit 3')), { message: 'Add TLS' })

  await click('Highstate')
  await sees('Matches 1 minion')
  await page.getByLabel('Function').press('Enter')
  await sees('1 failed, 1 not run, 1 changed')
  const states = page.locator('.states > details')
  expect(await states.locator('summary strong').allTextContents()).toEqual(['check-config', 'reload', 'site-config'])
  expect(await states.first().innerText()).toMatch(/stderr:\s+no certificate/)
  expect(await page.locator('.diff :is(.bad, .good)').allTextContents()).toEqual(['-listen 80', '+listen 443'])
  expect(existsSync(join(out, 'reloaded'))).toBe(false)
  await check('job-real')
})

it('rolls back after showing the diff, and the retry succeeds', async () => {
  const job = page.url()
  await click('Releases')
  await click('Roll back')
  await sees('-    - contents: listen 443')
  await check('roll-back')
  await click('Roll back', dialog)
  await sees('base is now on')
  await expect.poll(() => page.getByRole('row', { name: 'current' }).innerText()).toContain('Plain site')

  await page.goto(job)
  await click('Retry')
  await click('Retry', dialog)
  await sees('1 succeeded')
  expect(existsSync(join(out, 'reloaded'))).toBe(true)
})

it('edits a nodegroup by keyboard, with its members shown while typing', async () => {
  await tenant.api.call('PUT /v1/nodegroups/{name}', { params: { name: 'front' }, body: { definition: 'db*' } })
  await click('Nodegroups')
  await page.getByRole('button', { name: 'Edit' }).press('Enter')
  await sees('No minion matches')
  await page.keyboard.press('Control+a')
  await page.keyboard.type('web* and (')
  await dialog.getByRole('alert').waitFor()
  await page.keyboard.type(' G@kernel:Linux )')
  await sees('Matches 1 minion')
  await check('edit-nodegroup')
  await page.keyboard.press('Tab')
  await page.keyboard.press('Enter')
  await sees('Saved front')

  expect((await tenant.run('front', 'test.ping', { tgtType: 'nodegroup' })).minions['web-1'].return).toBe(true)
  await click('front')
  await page.getByRole('link', { name: 'web-1' }).waitFor()
})

it('takes a member from an invitation, through a job on the real minion, to their removal', async () => {
  await click('Members')
  await click('Invite')
  await dialog.getByLabel('Address').fill('ada@example.com')
  await dialog.getByLabel('Role').selectOption('admin')
  await click('Invite', dialog)
  const link = await dialog.locator('.copyable code').innerText()
  await check('invitation')
  await click('Done', dialog)

  // The first to open it is a mail scanner that runs the page.
  const ada = await openTab(browser, mother)
  await ada.page.goto(link)
  await ada.sees('This link is for')
  await ada.page.goto('about:blank')
  await ada.page.goto(link)
  await ada.check('accept-invitation')
  await ada.click('Sign in')
  await ada.click('Run')
  await ada.page.getByLabel('Target', { exact: true }).fill('web-1')
  await ada.page.getByLabel('Function').fill('test.ping')
  await ada.sees('Matches 1 minion')
  await ada.page.getByLabel('Function').press('Enter')
  await ada.sees('1 succeeded')
  expect(await ada.main()).toContain('ada@example.com')

  const hers = mother.client(await ada.page.evaluate(() => sessionStorage.getItem('mother.tab')))
  const { key } = await hers.call('POST /v1/apikeys', { body: { name: 'laptop', role: 'admin' } })
  const body = { cron: '0 0 29 2 *', job: { tgt: 'web-1', fun: 'test.ping' } }
  await hers.call('PUT /v1/schedules/{name}', { params: { name: 'leap-day' }, body })

  await click('Remove', page.getByRole('row', { name: 'ada@example.com' }))
  await sees('API key laptop')
  await sees('The schedule leap-day')
  await check('member-remove')
  await click('Remove', dialog)
  await sees('Removed ada@example.com')
  await ada.click('Minions')
  await ada.sees('Your login has ended')
  await expect(mother.client(key).call('GET /v1/me')).rejects.toMatchObject({ status: 401 })
  const { jid } = await tenant.api.call('POST /v1/schedules/{name}/run', { params: { name: 'leap-day' } })
  expect((await tenant.wait(jid)).minions['web-1'].return).toBe(true)

  await click('Audit log')
  await page
    .getByRole('row', { name: /job\.run/ })
    .filter({ hasText: 'ada@example.com' })
    .waitFor()
  expect(ada.complaints).toEqual([])
})
