/** A minion's applications, and what to do about a vulnerable one. */
import { afterAll, describe, expect, it } from 'vitest'
import { closeTabs, helpersOf, mother, tabFor } from './world.ts'

describe('applications', () => {
  afterAll(closeTabs)

  it('shows each with its path, and gives a remedy in place of a fix', async () => {
    const tenant = await mother.tenant()
    const { minion, put, alertOf } = helpersOf(tenant)
    await put('alert-rules', 'old-rails', { ecosystem: 'RubyGems', package: 'rails', below: '7.1' })
    const found = [
      { path: '/var/www/<b>shop', ecosystem: 'RubyGems', packages: [{ name: 'rails', version: '4.2.11' }] },
      { path: '/var/www/blog', ecosystem: 'WordPress', packages: [{ name: 'wordpress', version: '5.2.1' }] },
      { path: '/srv/chat', ecosystem: 'npm', packages: [], problem: 'package-lock.json is missing' },
    ]
    await (await minion('shop')).call('PUT', 'packages', { packages: [], applications: { found } })
    await expect.poll(() => alertOf('shop')).toBeDefined()

    const { page, sees, main, visit } = await tabFor(tenant.key, '/minions/shop/packages')
    await sees('bundle update rails')
    await expect.poll(main).toMatch(/4\.2\.11 → 7\.1.*Applications.*\/srv\/chat.*package-lock\.json is missing/s)
    await visit('/alerts')
    await sees('rails in /var/www/<b>shop')
    expect(await page.getByRole('button', { name: /^Fix/ }).count()).toBe(0)
  })
})
