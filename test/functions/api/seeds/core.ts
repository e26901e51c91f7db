import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { pushProject } from '../../../../cli/project/push.ts'

/**
 * A seed gives the victim tenant something for each route to name. Everything of production's carries `SECRET`.
 * `params` is keyed by the path segment before the parameter; `bodies` and `queries`, by route, replace the example.
 */
export default async function seed({ mother, victim, minion, SECRET }) {
  const { api } = victim
  await api.call('PUT /v1/categories/{name}', { params: { name: 'production' }, body: { environments: ['live'] } })
  await api.call('PUT /v1/categories/{name}', { params: { name: 'spare' }, body: {} })
  const files = {
    'salt/top.sls': 'base: {}\n',
    [`salt/${SECRET}.sls`]: '{}\n',
    'pillar/top.sls': "base:\n  '*': [db]\n",
    'pillar/db.sls': `${SECRET}: 1\n`,
  }
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(mother.dir, 'project', path)), { recursive: true })
    writeFileSync(join(mother.dir, 'project', path), text)
  }
  await pushProject(api, join(mother.dir, 'project'), { env: 'live', message: SECRET })
  const [release] = await api.all('GET /v1/releases')
  const empty = { format: 1, files: {}, dirs: [], links: {} }
  const push = await api.call('POST /v1/pushes', {
    body: { environment: 'live', states: { ...empty, dirs: [SECRET] }, pillar: empty },
  })

  await api.call('PUT /v1/nodegroups/{name}', { params: { name: 'web' }, body: { definition: 'web*' } })
  await api.call('PUT /v1/pillar/values', { body: { scope: 'category:production', key: 'db:password', value: SECRET } })
  await minion.call('POST', 'mine', { set: { address: SECRET } })
  const { jid } = await victim.start(minion.id, 'cmd.run', { arg: [SECRET] })
  await minion.work(() => ({ retcode: 1, return: SECRET }))
  await victim.wait(jid)
  const { pin } = await minion.call('POST', 'files', { have: [] })
  const token = await api.call('POST /v1/tokens', { body: { category: 'production', contact: SECRET } })
  const key = await victim.keyWith({ role: 'read', name: SECRET })
  const rule = await api.call('POST /v1/oidc/rules', {
    body: { name: SECRET, role: 'read', issuer: 'https://issuer.example', audience: 'a', subject: 'b' },
  })

  const result = { retcode: 0, success: true }
  return {
    params: {
      apikeys: key.id,
      categories: 'spare',
      jobs: jid,
      'small-jobs': jid,
      returns: jid,
      keys: minion.id,
      minions: minion.id,
      nodegroups: 'web',
      pushes: push.push,
      releases: release.id,
      diff: release.id,
      environments: 'live',
      tenants: victim.name,
      imports: victim.name,
      blobs: 'files',
      tokens: token.id,
      rules: rule.id,
    },
    queries: {
      'GET /v1/events': { cursor: `${'0'.repeat(14)}.`, timeout: 0 },
      'GET /v1/jobs/{jid}/wait': { timeout: 0 },
      'GET /v1/small-jobs/{jid}/wait': { timeout: 0 },
      'GET /v1/pillar/values': { reveal: true },
      'GET /v1/minions/{id}/pillar': { reveal: true },
      'DELETE /v1/pillar/detached': { scope: 'category:production', id: 'first' },
      'DELETE /v1/pillar/values': { scope: 'category:production', key: 'db:password' },
    },
    bodies: {
      'POST /v1/targets/preview': { tgt: '*' },
      'POST /v1/jobs': { tgt: minion.id, fun: 'cmd.run' },
      'POST /v1/keys/{id}/reject': { includeAccepted: true },
      'POST /v1/pushes': { environment: 'live', states: empty, pillar: empty },
      'POST /v1/environments/{name}/promote': { release: release.id },
      'POST /minion/v1/files': { pin, have: [] },
      'POST /minion/v1/blobs': { pin, hashes: [] },
      'POST /minion/v1/pillar': { pin },
      'PUT /minion/v1/grains': { grains: { id: minion.id } },
      'POST /minion/v1/rotate': { csr: 'none' },
      'POST /minion/v1/sync': { instance: 'a', transport: 'poll', holding: [{ jid }] },
      'PUT /minion/v1/returns/{jid}': result,
      'POST /minion/v1/scheduled': { ...result, jid, fun: 'test.ping' },
      'POST /minion/v1/uploads': { sha256: '0'.repeat(64), size: 1 },
      'POST /minion/v1/events': { events: [] },
      'POST /minion/v1/mine/get': { tgt: '*', names: ['address'] },
    },
  }
}
