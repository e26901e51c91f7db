/** What a recording is made of. Add to it whatever a later version stores or speaks. */

export const PROJECT = {
  'salt/top.sls': "base:\n  'web':\n    - match: nodegroup\n    - site\n",
  'salt/site.sls': `greet:
  test.show_notification:
    - text: Hello {{ pillar['name'] }}
shell-works:
  test.nop:
    - mother_check: {command: 'true'}
`,
  'salt/orch/ping.sls': 'ping:\n  salt.function:\n    - name: test.ping\n    - tgt: web1\n',
  'salt/reactor/stocked.sls': 'ping:\n  local.test.ping:\n    - tgt: web1\n',
  'mother.yaml': 'settings: {failhard: true}\nreactor:\n  - shop/stocked: salt://reactor/stocked.sls\n',
  'pillar/top.sls': "base:\n  '*': [site]\n",
  'pillar/site.sls': "name: {{ grains['id'] | upper }}\n",
}

/** Its pillar is compiled by a pillar gateway. */
export const VAULT_PROJECT = {
  'mother.yaml': 'settings: {pillar_gateway: true}\n',
  'salt/top.sls': '{}\n',
  'pillar/top.sls': "base:\n  '*': [vault]\n",
  'pillar/vault.sls': "#!py\ndef run():\n    return {'compiled_for': __grains__['id']}\n",
}

/** What is deployed on each real minion. */
export const APPLICATION = {
  'var/www/shop/package-lock.json': JSON.stringify({
    lockfileVersion: 3,
    packages: { '': {}, 'node_modules/left-pad': { version: '1.0.0' } },
  }),
}

export const CONTACT = 'ann@example.com'

export const SET_UP = [
  ['category', 'set', 'production', '--environments', 'live', '--stale-after', '12h'],
  ['nodegroup', 'set', 'web', 'web* and G@role:web'],
  ['pillar', 'set', 'db:password', 'hunter2', '--category', 'production'],
  ['apikey', 'create', 'deploy', '--role', 'run', '--category', 'production', '--function', 'state.*'],
  ['oidc', 'add', 'deploy', '--issuer', 'github', '--subject', 'repo:acme/site:*', '--role', 'run'],
  ['alert', 'rule', 'set', 'old-openssl', '--package', 'openssl', '--below', '3.0.12'],
  ['alert', 'rule', 'set', 'old-left-pad', '--ecosystem', 'npm', '--package', 'left-pad', '--below', '1.3.0'],
  ['formula', 'add', 'static-site', '--dir', 'project'],
  ['push', 'project', '--env', 'live', '-m', 'First'],
  ['category', 'set', 'vault', '--environments', 'vault'],
  ['push', 'vault', '--env', 'vault'],
]

/** These need `web1` to be running. The project has changed since its push. */
export const WORK = [
  ['schedule', 'set', 'yearly', '--cron', '0 0 29 2 *', '--timezone', 'Europe/Berlin', 'web1', 'test.echo', 'leap'],
  ['schedule', 'run', 'yearly'],
  ['schedule', 'set', 'paused', '--cron', '@daily', '--orchestrate', 'orch.ping', 'saltenv=live'],
  ['schedule', 'pause', 'paused'],
  ['orchestrate', 'orch.ping', 'saltenv=live', '--pushed'],
  ['run', 'web1', 'event.send', 'shop/stocked'],
  ['cp', 'web1', 'project/salt/note.txt', '{dir}/copied.txt'],
  ['run', 'web1', 'cp.push', '{dir}/copied.txt'],
  ['ship', 'project', '--env', 'live', '--yes', '-m', 'Second'],
]

export const JOBS = [
  { fun: 'test.arg_clean', arg: ['007', { a: null }, { __mother__: 'bytes', value: '/wA=' }], kwarg: { n: 1 } },
  { fun: 'state.apply' },
  { fun: 'mine.send', arg: ['test.ping'] },
  { fun: 'mine.get', arg: ['web*', 'test.ping'] },
  { fun: 'event.send', arg: ['shop/deployed', { version: 2 }] },
  { fun: 'grains.setval', arg: ['tier', 'front'] },
  { fun: 'mother.checks' },
  { fun: 'mother.rotate_key' },
  { fun: 'test.ping' },
]

export const FRONTED_JOBS = [JOBS[0], { fun: 'test.ping' }]

export const SSH_JOBS = [{ fun: 'state.apply' }, { tgt: ['web3', 'down'], tgtType: 'list', fun: 'test.ping' }]

export const QUEUED_JOB = { tgt: 'web1', fun: 'state.apply', queueFor: 86_400 }

export const READS = [
  '/v1/alert-rules',
  '/v1/alerts',
  '/v1/apikeys',
  '/v1/audit',
  '/v1/categories',
  '/v1/files',
  '/v1/gateways',
  '/v1/jobs',
  '/v1/keys',
  '/v1/mail/addresses',
  '/v1/members',
  '/v1/minions/old1',
  '/v1/minions/old1/comparison',
  '/v1/minions/web1',
  '/v1/minions/web1/advisories',
  '/v1/minions/web1/checks',
  '/v1/minions/web1/packages',
  '/v1/nodegroups',
  '/v1/oidc/rules',
  '/v1/orchestrations',
  '/v1/pillar/gpg-keys',
  '/v1/pillar/values',
  '/v1/plans',
  '/v1/provider',
  '/v1/reactions',
  '/v1/reactors',
  '/v1/releases',
  '/v1/schedules',
  '/v1/schedules/yearly',
  '/v1/ships',
  '/v1/tokens',
  '/v1/webhooks',
]

/** Each entry of these lists is also read by itself. */
export const LISTS = { '/v1/jobs': 'jid', '/v1/orchestrations': 'jid', '/v1/plans': 'id', '/v1/ships': 'id' }
