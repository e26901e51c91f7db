/** Members in the browser: with no mail, with it, through a provider, and from a terminal. */
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { afterAll, describe, expect, it, onTestFinished } from 'vitest'
import { CLI, runCli } from '../support/cli.ts'
import { joined, works } from '../support/members.ts'
import { CLIENT, startProvider } from '../support/provider.ts'
import { blankTab, closeTabs, helpersOf, mother } from './world.ts'

describe('members', () => {
  afterAll(closeTabs)
  const { mail } = mother.deps
  const tenantShown = (page, name) => page.locator('.brand small', { hasText: name }).waitFor()
  const inviteLine = async (tenant, address) =>
    /http\S+/.exec((await tenant.cli(['member', 'invite', address, '--role', 'run'])).stdout)[0]

  it('hold two tenants with no mail, switch, see all alerts, log a terminal in, and log out of both', async () => {
    mother.deps.mail = undefined
    onTestFinished(() => {
      mother.deps.mail = mail
    })
    const [north, south] = [await mother.tenant('north'), await mother.tenant('south')]
    const weak = [await helpersOf(north).vulnerable(), await helpersOf(south).vulnerable()].map(
      ({ minion }) => minion.id,
    )
    const { page, click, sees, check, main } = await blankTab()
    for (const tenant of [north, south]) {
      await page.goto(await inviteLine(tenant, 'agency@example.com'))
      await sees(`Sign in to ${tenant.name}`)
      await click('Sign in')
      await tenantShown(page, tenant.name)
    }
    await click('All tenants')
    await check('all-tenants')
    expect(await main()).toMatch(new RegExp(`north.*${weak[0]}.*south.*${weak[1]}`, 's'))
    await click('Show', page.getByRole('row', { name: weak[0] }))
    await page.getByRole('heading', { name: weak[0] }).waitFor()
    await page.getByLabel('Switch tenant').selectOption('south')
    await tenantShown(page, 'south')
    await click('Your account')
    await check('account')

    const env = { XDG_CONFIG_HOME: join(mother.dir, 'agency'), MOTHER_KEY: '', MOTHER_URL: '' }
    for (const { name } of [south, north]) {
      const args = [CLI, 'login', mother.url, '--browser', '--tenant', name]
      const login = spawn(process.execPath, args, { env: { ...process.env, ...env } })
      onTestFinished(() => void login.kill())
      await page.goto(/http\S+/.exec(`${await once(login.stderr, 'data')}`)[0])
      await click('Show the code')
      const code = await page.locator('.copyable code').innerText()
      if (name === 'north') await check('terminal')
      login.stdin.end(code)
      expect(`${await once(login.stdout, 'data')}`).toContain(`tenant ${name} at ${mother.url} as agency@example.com`)
    }
    const listed = await runCli(['alert', 'list', '--all-tenants', '--kind', 'vulnerable', '--json'], { env })
    expect(listed.json().map(({ tenant, minion }) => `${tenant} ${minion}`)).toEqual([
      `north ${weak[0]}`,
      `south ${weak[1]}`,
    ])

    const held = JSON.parse(await page.evaluate(() => localStorage.getItem('mother.tenants')))
    await click('Log out')
    await expect.poll(() => Promise.all(held.map(({ key }) => works(mother.client(key))))).toEqual([false, false])
    expect(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).not.toContain(held[1].key)

    expect((await south.cli(['member', 'remove', 'agency@example.com'])).code).toBe(64)
    expect((await south.cli(['member', 'remove', 'Agency@example.com', '--yes'])).stdout).toContain('Removed agency@')
    const partial = await runCli(['alert', 'list', '--all-tenants'], { env })
    expect(partial).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(weak[0]),
      stderr: expect.stringContaining('south is left out'),
    })
  })

  it('sign in through a provider, back to the page that they wanted, and by a mailed link', async () => {
    const tenant = await mother.tenant('sso')
    const provider = await startProvider(mother, ['sso'])
    onTestFinished(provider.stop)
    const args = ['member', 'provider', 'set', provider.issuer, '--client-id', CLIENT.clientId]
    expect((await tenant.cli(args, { input: `${CLIENT.clientSecret}\r\n` })).stdout).toContain('/console/signed-in/sso')
    await joined(mother, tenant.api, 'ada@example.com')
    provider.signedIn = { sub: '1', email: 'ada@example.com', email_verified: true }

    const { page, click, sees, check, complaints } = await blankTab()
    await page.goto(`${mother.url}/console/members`)
    await check('login-with-mail')
    await page.getByLabel('Tenant').fill('SSO')
    await click('Use its single sign-on')
    await page.getByRole('heading', { name: 'Members', exact: true }).waitFor()
    expect(complaints.splice(0).filter((each) => !each.startsWith(`asked for ${provider.issuer}/`))).toEqual([])
    await check('members')

    await click('Log out')
    await page.getByLabel('Your address').fill('ada@example.com')
    await click('Mail me a link')
    await sees('a link is on its way')
    await expect.poll(() => mail.to('ada@example.com').length).toBe(1)
    await page.goto(/http\S+/.exec(mail.to('ada@example.com')[0].text)[0])
    await click('Sign in')
    await click('Your account')
    await page.getByLabel('Mail me').click()
    await expect.poll(() => tenant.api.all('GET /v1/members')).toMatchObject([{ alerts: true }])
  })
})
