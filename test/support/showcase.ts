/** A tenant with something on every page of the console. Its minions are simulated. */
import { join } from 'node:path'
import { pushProject } from '../../cli/project/push.ts'
import { writeTree } from './folders.ts'

const MINUTE = 60_000
const DEBIAN = { os: 'Debian', os_family: 'Debian', osrelease: '12', osmajorrelease: 12, oscodename: 'bookworm' }
const UBUNTU = { os: 'Ubuntu', os_family: 'Debian', osrelease: '24.04', osmajorrelease: 24, oscodename: 'noble' }
const FLEET = {
  production: ['web-1', 'web-2', 'web-3', 'web-4', 'db-1', 'db-2', 'cache-1'],
  staging: ['staging-web', 'staging-db', 'old-campaign'],
  vagrant: ['laptop'],
}

const site = (port) => `server {\n    listen ${port};\n    server_name shop.example.com;\n    root /srv/shop;\n}\n`
const DIFF =
  '--- \n+++ \n@@ -1,3 +1,3 @@\n server {\n-    listen 80;\n+    listen 443 ssl;\n     server_name shop.example.com;\n'

function highstate(id, test) {
  const failing = id === 'web-3'
  const differs = ['web-1', 'web-3', 'staging-web'].includes(id)
  const states = [
    ['pkg_|-nginx_|-nginx_|-installed', true, 'All specified packages are already installed'],
    ['user_|-deploy_|-deploy_|-present', true, 'User deploy is present and up to date'],
    differs && [
      'file_|-shop-site_|-/etc/nginx/sites-enabled/shop_|-managed',
      test ? null : true,
      'File updated',
      { diff: DIFF },
    ],
    failing && [
      'cmd_|-check-config_|-nginx -t_|-run',
      false,
      'Command "nginx -t" run',
      { retcode: 1, stderr: 'nginx: [emerg] no "ssl_certificate" is defined\nnginx: configuration file test failed' },
    ],
    failing && ['service_|-reload_|-nginx_|-running', false, 'One or more requisite failed: shop.check-config'],
  ].filter(Boolean)
  const entries = states.map(([tag, result, comment, changes = {}], at) => [
    tag,
    { result, comment, changes, __sls__: 'shop', __run_num__: at, duration: 12 + 31 * at },
  ])
  const failed = failing ? 2 : 0
  return {
    retcode: failed,
    out: 'highstate',
    return: Object.fromEntries(entries),
    states: { highstate: true, test, succeeded: states.length - failed, changed: Number(differs), failed },
  }
}

const packages = (openssl) => [
  { name: 'libssl3', version: openssl, source: 'openssl', sourceVersion: openssl },
  { name: 'nginx', version: '1.22.1-9', source: 'nginx', sourceVersion: '1.22.1-9' },
  { name: 'openssl', version: openssl, source: 'openssl', sourceVersion: openssl },
]

/** It moves the service's clock on by five hours. Its webhook posts to `receiver`. */
export async function showcase(mother, receiver: string) {
  const tenant = await mother.tenant('acme')
  const { api } = tenant
  const project = join(mother.dir, 'showcase')
  const push = (message, files) => pushProject(api, writeTree(project, files), { message })
  await push('First site', {
    'salt/top.sls': "base:\n  '*': [shop]\n",
    'salt/shop/init.sls': 'nginx:\n  pkg.installed\n',
    'salt/shop/site.conf': site(80),
  })
  const { release } = await push('Serve the shop over TLS', {
    'mother.yaml': "settings: {failhard: true}\nreactor: [{'shop/deployed': salt://shop/purge.sls}]\n",
    'salt/shop/purge.sls': 'purge:\n  local.service.reload:\n    - tgt: {{ data.id }}\n    - arg: [nginx]\n',
    'salt/shop/site.conf': site('443 ssl'),
    'salt/shop/robots.txt': 'Allow: /\n',
  })
  await api.call('PUT /v1/pillar/values', { body: { scope: 'tenant', key: 'db:password', value: 'correct horse' } })
  for (const [name, definition, description] of [
    ['web', '*web*', 'Everything that serves pages'],
    ['databases', 'db-* or staging-db', undefined],
  ]) {
    await api.call('PUT /v1/nodegroups/{name}', { params: { name }, body: { definition, description } })
  }
  await tenant.keyWith({ name: 'deploy', role: 'run', categories: ['staging'], functions: ['state.*'], expiresIn: 7e6 })

  await api.call('PUT /v1/categories/{name}', { params: { name: 'staging' }, body: { staleAfter: 3 * 3600 } })
  await api.call('PUT /v1/alert-rules/{name}', {
    params: { name: 'old-openssl' },
    body: { package: 'openssl', below: '3.0.15', note: 'Our auditors ask for this' },
  })
  const webhook = await api.call('POST /v1/webhooks', {
    body: { name: 'On call', url: receiver, events: ['minion.*', 'key.pending'] },
  })

  const minions = []
  for (const [category, ids] of Object.entries(FLEET)) {
    for (const id of ids) {
      const grains = {
        ...(/db/.test(id) ? UBUNTU : DEBIAN),
        saltversion: '3008.0',
        num_cpus: 2,
        ipv4: ['127.0.0.1', '192.0.2.10'],
      }
      minions.push(await tenant.enrol(id, { category, grains, contact: 'ops@example.com', uses: 1 }))
    }
  }
  await tenant.enrol('retired')
  await api.call('PUT /v1/pillar/values', { body: { scope: 'minion:retired', key: 'tls:key', value: 'old key' } })
  await api.call('DELETE /v1/keys/{id}', { params: { id: 'retired' } })
  await tenant.enrol('new-server', { manual: true })
  const awake = minions.filter(({ id }) => id !== 'old-campaign')

  const run = async (tgt, fun, more = {}) => {
    await Promise.all(awake.map((minion) => minion.sync()))
    const { jid, targets } = await tenant.start(tgt, fun, { tgtType: 'compound', ...more })
    const answer = (id) => (fun === 'state.apply' ? highstate(id, Boolean(more.kwarg?.test)) : {})
    await Promise.all(
      awake.filter(({ id }) => targets.includes(id)).map((minion) => minion.work(() => answer(minion.id))),
    )
    return (await tenant.wait(jid)).jid
  }
  for (const jobs of [1, 2, 0, 3, 1, 0, 2, 4, 1, 2]) {
    for (let count = 0; count < jobs; count++)
      await run(count === 1 ? 'web-3' : 'db-1', count ? 'state.apply' : 'test.ping')
    await mother.advance(30 * MINUTE)
  }
  for (const minion of awake) {
    await minion.call('PUT', 'packages', { packages: packages(/^web-[34]/.test(minion.id) ? '3.0.9-1' : '3.0.15-1') })
  }
  await awake
    .find(({ id }) => id === 'web-3')
    .call('PUT', 'checks', {
      checks: [
        { name: 'root-disk', kind: 'disk', status: 'passing', reason: null },
        { name: 'shop-answers', kind: 'http', status: 'failing', reason: 'answered 502, not 200-399' },
      ],
    })
  await run('*', 'test.ping')
  await run('db-*', 'service.restart', { arg: ['postgresql'], rollout: { canary: '2' } })
  const failed = await run('not laptop and not old-*', 'state.apply')
  await run('staging-web', 'state.apply', { kwarg: { test: true } })
  await mother.advance(MINUTE / 2)
  return { tenant, minions, failed, webhook, release }
}
