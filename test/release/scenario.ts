/** What a recording is made of. Add to it whatever a later version stores or speaks. */

export const PROJECT = {
  'salt/top.sls': "base:\n  'web':\n    - match: nodegroup\n    - site\n",
  'salt/site.sls': "greet:\n  test.show_notification:\n    - text: Hello {{ pillar['name'] }}\n",
  'pillar/top.sls': "base:\n  '*': [site]\n",
  'pillar/site.sls': "name: {{ grains['id'] | upper }}\n",
}

export const SET_UP = [
  ['category', 'set', 'production', '--environments', 'live', '--stale-after', '12h'],
  ['nodegroup', 'set', 'web', 'web* and G@role:web'],
  ['pillar', 'set', 'db:password', 'hunter2', '--category', 'production'],
  ['apikey', 'create', 'deploy', '--role', 'run', '--category', 'production', '--function', 'state.*'],
  ['oidc', 'add', 'deploy', '--issuer', 'github', '--subject', 'repo:acme/site:*', '--role', 'run'],
  ['alert', 'rule', 'set', 'old-openssl', '--package', 'openssl', '--below', '3.0.12'],
  ['formula', 'add', 'static-site', '--dir', 'project'],
  ['push', 'project', '--env', 'live', '-m', 'First'],
]

export const JOBS = [
  { fun: 'test.arg_clean', arg: ['007', { a: null }, { __mother__: 'bytes', value: '/wA=' }], kwarg: { n: 1 } },
  { fun: 'state.apply' },
  { fun: 'mine.send', arg: ['test.ping'] },
  { fun: 'mine.get', arg: ['web*', 'test.ping'] },
  { fun: 'event.send', arg: ['shop/deployed', { version: 2 }] },
  { fun: 'grains.setval', arg: ['tier', 'front'] },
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
  '/v1/gateways',
  '/v1/jobs',
  '/v1/keys',
  '/v1/minions/old1',
  '/v1/minions/web1',
  '/v1/minions/web1/packages',
  '/v1/nodegroups',
  '/v1/oidc/rules',
  '/v1/pillar/values',
  '/v1/releases',
  '/v1/tokens',
  '/v1/webhooks',
]
