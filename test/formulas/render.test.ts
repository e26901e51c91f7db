import { createHash } from 'node:crypto'
import { join } from 'node:path'
import { beforeAll, describe, expect, it } from 'vitest'
import { claimedBy, formulas, renderAll, renderCase, systems, uneditedExampleOf, versionOf } from './library.ts'

const SECRET = `hush-hush '"; $(id) \\ é`
const site = { domains: ['a.example'], tls: 'none', path: '/srv/a' }
const wordpress = { domains: ['blog.example'], tls: 'none', admin_email: 'a@example.com' }
const staticSite = (options) => ({ sites: { a: { ...site, ...options } } })

const supported = Object.fromEntries(
  systems.flatMap((system) =>
    ['vagrant', 'production'].map((category) => {
      const names = formulas.filter((name) => claimedBy(name).includes(system.os))
      return [`${system.os} ${system.osrelease} ${category}`, renderCase(names, { system, category })]
    }),
  ),
)

const mistakes = [
  ['baseline', { ssh: { keysonly: true } }, 'baseline:ssh:keysonly is not a setting; did you mean keys_only?'],
  ['baseline', { ssh: { port: 22 } }, 'baseline:ssh:port is not a setting; use one of: keys_only, root_login'],
  ['node-app', { apps: { a: { domain: 'a.example' } } }, 'apps:a:domain is not a setting; did you mean domains?'],
  ['node-app', { apps: { a: { ...site, build: ['make'] } } }, 'node-app:apps:a:build needs source'],
  ['node-app', { mirror: 'http://a.example', apps: { a: site } }, 'node-app:mirror must be an https URL'],
  ['node-app', { apps: { a: { ...site, env: { KEY: 'Use mother pillar set ' } } } }, "env:KEY is still the example's"],
  ['mariadb', uneditedExampleOf('mariadb').mariadb, "mariadb:users:reports:password is still the example's"],
  ['postgres', uneditedExampleOf('postgres').postgres, "postgres:users:reports:password is still the example's"],
  ['wordpress', uneditedExampleOf('wordpress').wordpress, "admin_password is still the example's placeholder"],
  ['static-site', staticSite({ health_path: '/../a' }), 'health_path must be a path'],
  ['baseline', { ssh: { keys_only: 'no' } }, 'baseline:ssh:keys_only must be true or false'],
  ['baseline', { users: { ann: { sudo: true } } }, 'baseline:users:ann:ssh_keys is required'],
  ['baseline', { users: { 'ann; id': {} } }, 'must be a lower-case user name'],
  ['firewall', { allow: { db: { ports: [5432], sources: [] } } }, 'firewall:allow:db:sources is empty'],
  ['firewall', { trusted_networks: ['10.0.0.300'] }, 'firewall:trusted_networks must hold IP addresses'],
  ['auto-upgrades', { reboot_time: 240 }, 'auto-upgrades:reboot_time must be text (quote it)'],
  ['static-site', {}, 'static-site:sites is required'],
  ['static-site', staticSite({ domains: [] }), 'static-site:sites:a:domains is required'],
  ['static-site', staticSite({ domains: ['a.example\n'] }), 'domains:0 must be a host name'],
  ['static-site', staticSite({ tls: 'acme' }), 'nginx:acme_email must be your email address'],
  ['static-site', staticSite({ tls: 'provided' }), 'certificate must be PEM text'],
  ['static-site', staticSite({ source: 'salt://a' }), 'has both source and path'],
  ['node-app', { apps: { a: site, b: site } }, "node-app:apps:b:port is another app's"],
  ['php', { sites: { a: { ...site, writable: ['../../etc'] } } }, 'writable:0 must be a folder of the code'],
  ['php', { sites: { a: { ...site, env: { KEY: `${SECRET}\n` } } } }, 'env:KEY must be one line'],
  ['php', { sites: { a: { ...site, writable: ['public'] } } }, 'writable must not hold the public folder'],
  ['mariadb', { databases: ['a`; DROP'] }, 'mariadb:databases:0 must be'],
  ['mariadb', { users: { a: { host: '%' } } }, 'mariadb:users:a:password must be set'],
  ['postgres', { databases: { a: {} } }, 'postgres:databases:a:owner is required'],
  ['wordpress', { sites: { a: wordpress } }, 'admin_password must be set to 12 characters or more'],
]

const secrets = {
  nginx: {
    sites: {
      a: {
        domains: ['n.example'],
        root: '/srv/a',
        tls: 'provided',
        certificate: '-----BEGIN A',
        private_key: `-----BEGIN ${SECRET}`,
      },
    },
  },
  'node-app': { apps: { a: { ...site, env: { KEY: SECRET } } } },
  php: { sites: { a: { ...site, path: null, source: 'salt://a', env: { KEY: SECRET } } } },
  mariadb: { users: { a: { password: SECRET } } },
  postgres: { users: { a: { password: SECRET } } },
  wordpress: { sites: { a: { ...wordpress, admin_password: SECRET } } },
  docker: { daemon: { proxies: { 'http-proxy': SECRET } } },
}

const absent = { a: { absent: true } }
const removals = {
  nginx: { sites: absent },
  'static-site': { sites: absent },
  'node-app': { apps: absent },
  php: { sites: absent },
  mariadb: { users: absent },
  postgres: { users: absent },
  wordpress: { sites: absent },
}

const cautious = ['baseline', 'firewall', 'auto-upgrades']
const cases = {
  ...supported,
  ...Object.fromEntries(formulas.map((name) => [name, renderCase([name])])),
  ...Object.fromEntries(
    mistakes.map(([name, given, error]) => [error, renderCase([name], { pillar: { [name]: given } })]),
  ),
  ...Object.fromEntries(
    ['vagrant', 'production', 'lab', ''].map((category) => [
      `in ${category}`,
      renderCase(cautious, { category, pillar: {} }),
    ]),
  ),
  secrets: renderCase(Object.keys(secrets), { pillar: secrets }),
  removals: renderCase(Object.keys(removals), { pillar: removals }),
  misnamed: renderCase(['auto-upgrades'], { pillar: { auto_upgrades: { reboot: true } } }),
  unsupported: renderCase(['nginx'], { system: systems.at(-1) }),
  broken: { ...renderCase([]), sls: ['broken'], roots: [join(import.meta.dirname, 'fixtures')] },
}

it('has eleven formulas, and grains for each OS that they claim', () => {
  expect(formulas).toHaveLength(11)
  expect(new Set(formulas.flatMap(claimedBy))).toEqual(new Set(systems.map(({ os }) => os)))
})

it('gives them all one version, by which a project keeps them together', () => {
  expect(new Set(formulas.map(versionOf))).toEqual(new Set([versionOf('libmother')]))
})

describe.each(['salt-3008', 'salt-3006'])('%s', (salt) => {
  let rendered = {}
  beforeAll(async () => {
    rendered = await renderAll(salt, cases)
  }, 600_000)

  it.each([...Object.keys(supported), ...formulas, 'removals'])(
    'renders %s, with every function and requisite',
    (name) => {
      const { errors, states } = rendered[name]
      expect(errors).toEqual([])
      expect(states.map((state) => state.__sls__.split('.')[0])).toEqual(expect.arrayContaining(cases[name].sls))
    },
  )

  it('would notice a missing function, requisite or file', () => {
    expect(rendered.broken.errors).toEqual(
      expect.arrayContaining(['a: Salt has no file.nonsense', 'b: no requisite pkg: a', 'b: no file salt://none']),
    )
  })

  it.each(mistakes)('refuses a mistake in %s: %j', (_name, _given, error) => {
    expect(rendered[error].errors[0].split('\n')[0]).toContain(error)
    expect(rendered[error].errors.join()).not.toContain('hush-hush')
    expect(rendered[error].errors[0].trim().split('\n').length).toBeLessThan(7)
  })

  it("refuses a formula's pillar under a name that it does not read", () => {
    expect(rendered.misnamed.errors[0]).toContain('auto_upgrades is not read; did you mean auto-upgrades?')
  })

  it.each(formulas)('%s declares checks', (name) => {
    expect(rendered[name].states.filter((state) => state.mother_check && state.__sls__.startsWith(name))).not.toEqual(
      [],
    )
  })

  it('checks a site through nginx, and checks nothing of an absent one', () => {
    const checksOf = (name) => rendered[name].states.filter((state) => state.mother_check)
    expect(checksOf('node-app').find(({ name }) => name === 'node-app-api-answers').mother_check).toMatchObject({
      http: 'https://api.example.com/',
      address: '127.0.0.1',
    })
    expect(checksOf('removals').filter(({ name }) => name.includes('-a-'))).toEqual([])
  })

  it('refuses an OS that a formula does not claim', () => {
    expect(rendered.unsupported.errors[0]).toContain('The nginx formula does not support AlmaLinux')
  })

  it('relaxes only for vagrant', () => {
    const { files } = rendered['in production']
    expect(rendered['in lab'].files).toEqual(files)
    expect(rendered['in '].files).toEqual(files)
    const [strict, relaxed] = [files, rendered['in vagrant'].files].map((texts) => Object.values(texts).join())
    for (const line of ['PasswordAuthentication no', 'Unattended-Upgrade "1"']) {
      expect(strict).toContain(line)
      expect(relaxed).not.toContain(line)
    }
    expect(relaxed).toContain('192.168.0.0/16 accept')
    expect(strict).not.toContain('192.168.0.0/16')
  })

  it('keeps secrets out of state data, in private files with no diff', () => {
    const { errors, states, files } = rendered.secrets
    const sha1 = (data) => createHash('sha1').update(data).digest()
    const forms = [
      'hush-hush',
      Buffer.from(SECRET).toString('base64'),
      sha1(sha1(SECRET)).toString('hex').toUpperCase(),
    ]
    const holdsSecret = (text) => forms.some((form) => text.includes(form))
    expect(errors).toEqual([])
    expect(holdsSecret(JSON.stringify(states))).toBe(false)
    const holders = states.filter((state) => state.state === 'file' && holdsSecret(files[state.name] ?? ''))
    // PHP's variables are in its pool, and in the file by which a deploy masks its log.
    expect(holders).toHaveLength(Object.keys(secrets).length + 1)
    for (const state of holders) expect(state).toMatchObject({ mode: '0600', show_changes: false })
  })
})
