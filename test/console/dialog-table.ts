/**
 * Every dialog of the console, by its source file. Each row sets the scene afresh and gives:
 *
 * - `path`, `row` and `button`, which open it, and `fill`, which types into it;
 * - `outcome`, which the page must then show, and `read`, which must then give `after`;
 * - for a form that edits, `sends`: the whole of its request's body;
 * - where it acts on a version, `meanwhile`: a change by someone else, after which it must do nothing.
 *
 * A row whose name ends in "(again)" is another use of a dialog that has a row already.
 */
import { generateKey } from 'openpgp'
import { afterAll, expect } from 'vitest'
import { recipientKey } from '../../shared/alert-mail/recipient.ts'
import { CLIENT, startProvider } from '../support/provider.ts'
import { pushFile } from '../support/pushed-files.ts'
import { fixTested, fresh, helpersOf, mother, receiver } from './world.ts'

export const tenant = await mother.tenant('dialogs')
const { api } = tenant
const { put, list, find, push, currentIn, addWebhook, minion, vulnerable, alertOf, orchestrate } = helpersOf(tenant)
const { operator } = mother
const ifVersion = expect.any(Number)
const like = (members) => expect.objectContaining(members)

const count = async (kind: string, wanted) => (await list(kind)).filter(wanted).length
/** A minion's history has only the jobs that it has taken. */
const jobsOf = async (target: string) => (await list('jobs')).filter(({ tgt }) => [tgt].flat().includes(target))
const handle = ({ id }, action: string) => api.call('PATCH /v1/alerts/{id}', { params: { id }, body: { action } })

const provider = await startProvider(mother, ['dialogs'])
afterAll(provider.stop)
const providerSet = async () => (await api.call('GET /v1/provider')).provider?.clientId

async function member(button: string, outcome: string) {
  const body = { address: `${fresh('person')}@example.com`, role: 'read' }
  const { id, address } = await api.call('POST /v1/members', { body })
  return { path: '/members', row: address, button, outcome, read: () => find('members', id) }
}

async function pendingKey(button: string, outcome: string, after: string | undefined) {
  const id = fresh('new')
  await tenant.enrol(id, { manual: true })
  const read = async () => (await find('keys', id))?.status
  return { path: '/keys?status=pending', row: id, button, outcome, read, after }
}

async function named(kind: string, path: string, body: object, change: object) {
  const name = fresh('item')
  await put(kind, name, body)
  return { path, row: name, read: () => find(kind, name), meanwhile: () => put(kind, name, { ...body, ...change }) }
}
const group = () => named('nodegroups', '/nodegroups', { definition: 'web*' }, { definition: 'db*' })
const category = () => named('categories', '/categories', { open: true }, { open: false })
const rule = () => named('alert-rules', '/alerts/rules', { package: 'zsh', below: '5' }, { below: '6' })
const LEAP_DAY = { cron: '0 0 29 2 *', job: { tgt: 'timed*', fun: 'test.ping', queueFor: 3600 } }
const schedule = () => named('schedules', '/schedules', LEAP_DAY, { timezone: 'Asia/Tokyo' })
const deleting = { button: 'Delete', outcome: 'Deleted item', after: undefined }

function creating(kind: string, path: string, button: string, fill: object, theirs: object, after: object) {
  const name = fresh('item')
  const meanwhile = () => put(kind, name, theirs)
  const read = () => find(kind, name)
  return { path, button, fill: { Name: name, ...fill }, outcome: `Saved ${name}`, read, after: like(after), meanwhile }
}

async function webhook() {
  const { id, version } = await addWebhook()
  const meanwhile = () => api.call('PATCH /v1/webhooks/{id}', { params: { id }, body: { events: ['job.finished'] } })
  return { id, version, path: `/webhooks/${id}`, read: () => find('webhooks', id), meanwhile }
}

async function detached() {
  const name = fresh('gone')
  await put('nodegroups', name, { definition: 'none' })
  await api.call('PUT /v1/pillar/values', { body: { scope: `nodegroup:${name}`, key: name, value: 'secret' } })
  await api.call('DELETE /v1/nodegroups/{name}', { params: { name } })
  const read = async () => (await list('pillar/values')).filter(({ key }) => key === name)
  return { path: '/pillar', row: name, read }
}

async function gpgKey() {
  const name = fresh('gpg')
  const { privateKey: key } = await generateKey({ userIDs: { name } })
  return { name, key, read: async () => (await list('pillar/gpg-keys')).find(({ userIds }) => userIds[0] === name) }
}

async function otherTenant(button: string) {
  const other = await mother.tenant(fresh('other'))
  const read = async () => (await operator.all('GET /v1/tenants')).find(({ name }) => name === other.name)
  return { other, operator: true, path: '/tenants', row: other.name, button, read }
}

export const DIALOGS = {
  'pages/nodegroups.tsx': {
    'New nodegroup': () =>
      creating(
        'nodegroups',
        '/nodegroups',
        'New nodegroup',
        { Definition: 'web*' },
        { definition: 'db*' },
        { definition: 'web*', version: 1 },
      ),
    'Edit (again)': async () => ({
      ...(await group()),
      button: 'Edit',
      fill: { Description: 'Front' },
      outcome: 'Saved item',
      after: like({ definition: 'web*', description: 'Front' }),
    }),
    Delete: async () => ({ ...(await group()), ...deleting }),
  },
  'pages/schedules/actions.tsx': {
    'New schedule': () =>
      creating(
        'schedules',
        '/schedules',
        'New schedule',
        { 'Cron expression': '5 0 29 2 *', Target: 'none*', Function: 'state.apply', Arguments: 'test=True' },
        LEAP_DAY,
        { cron: '5 0 29 2 *', job: like({ tgt: 'none*', fun: 'state.apply', kwarg: { test: true } }) },
      ),
    async 'Run now'() {
      const { id } = await minion(fresh('timed'))
      const { path, row } = await named(
        'schedules',
        '/schedules',
        { ...LEAP_DAY, job: { ...LEAP_DAY.job, tgt: id } },
        {},
      )
      const read = async () => (await jobsOf(id)).length
      return { path, row, button: 'Run now', outcome: 'Started job', read, after: 1 }
    },
    Pause: async () => ({
      ...(await schedule()),
      button: 'Pause',
      outcome: 'Paused item',
      after: like({ status: 'paused' }),
    }),
    Edit: async () => ({
      ...(await schedule()),
      button: 'Edit',
      fill: { 'Time zone': 'Europe/Berlin' },
      sends: { timezone: 'Europe/Berlin', ifVersion },
      outcome: 'Saved item',
      after: like({ cron: LEAP_DAY.cron, timezone: 'Europe/Berlin' }),
    }),
    Delete: async () => ({ ...(await schedule()), ...deleting }),
  },
  'pages/minions/files.tsx': {
    async Delete() {
      const pusher = await minion(fresh('pusher'))
      await pushFile(pusher, '/etc/motd', 'hello')
      const read = () => api.all('GET /v1/files', { query: { minion: pusher.id } })
      return {
        path: `/minions/${pusher.id}/files`,
        row: '/etc/motd',
        button: 'Delete',
        outcome: 'Deleted /etc/motd',
        read,
        after: [],
      }
    },
  },
  'pages/categories.tsx': {
    'New category': () =>
      creating(
        'categories',
        '/categories',
        'New category',
        { Description: 'Mine' },
        { description: 'Theirs' },
        { description: 'Mine', open: false },
      ),
    'Edit (again)': async () => ({
      ...(await category()),
      button: 'Edit',
      fill: { Description: 'Front', 'Merge them': true },
      sends: { description: 'Front', mergeEnvironments: true, ifVersion },
      outcome: 'Saved item',
      after: like({ description: 'Front', mergeEnvironments: true, open: true }),
    }),
    async 'Restart unattended fixes (again)'() {
      const scene = await category()
      const owner = await tenant.keyWith({ role: 'admin' })
      await owner.call('PUT /v1/categories/{name}', { params: { name: scene.row }, body: { autoFix: 'high' } })
      await api.call('DELETE /v1/apikeys/{id}', { params: { id: owner.id } })
      return {
        path: scene.path,
        row: new RegExp(`${scene.row}.*from high stopped`),
        button: 'Edit',
        fill: { 'Restart unattended fixes': true },
        sends: { autoFix: 'high', ifVersion },
        outcome: 'Saved item',
        read: async () => (await api.call('GET /v1/overview')).stoppedAutoFixes,
        after: [],
      }
    },
    Delete: async () => ({ ...(await category()), ...deleting }),
  },
  'pages/alerts/rules.tsx': {
    'New rule': () =>
      creating(
        'alert-rules',
        '/alerts/rules',
        'New rule',
        { Package: 'zsh', 'Vulnerable below version': '5' },
        { package: 'ksh', below: '1' },
        { package: 'zsh', below: '5' },
      ),
    'Edit (again)': async () => ({
      ...(await rule()),
      button: 'Edit',
      fill: { Note: 'Audit' },
      sends: { note: 'Audit', ifVersion },
      outcome: 'Saved item',
      after: like({ note: 'Audit', below: '5' }),
    }),
    Delete: async () => ({ ...(await rule()), ...deleting }),
  },
  'pages/minions/minion.tsx': {
    async Edit() {
      const { id } = await minion(fresh('host'), { category: 'staging', contact: 'ops' })
      return {
        path: `/minions/${id}`,
        button: 'Edit',
        fill: { Labels: 'role=web' },
        sends: { labels: { role: 'web' }, ifVersion },
        outcome: `Saved ${id}`,
        read: () => api.call('GET /v1/minions/{id}', { params: { id } }),
        after: like({ category: 'staging', contact: 'ops', labels: { role: 'web' } }),
        meanwhile: () => api.call('PATCH /v1/minions/{id}', { params: { id }, body: { category: 'production' } }),
      }
    },
  },
  'pages/minions/upgrade.tsx': {
    async Upgrade() {
      const host = await minion()
      await host.call('PUT', 'grains', { grains: { os: 'Debian' }, extension: '0123456789ab' })
      const read = async () => (await jobsOf(host.id)).map(({ fun }) => fun)
      return {
        path: `/minions/${host.id}`,
        button: 'Upgrade extension',
        outcome: '1 pending',
        read,
        after: ['mother.upgrade'],
      }
    },
  },
  'pages/keys/keys.tsx': {
    Accept: () => pendingKey('Accept', 'Accepted new', 'accepted'),
    async 'Accept a denied key (again)'() {
      const { id } = await minion()
      await tenant.enrol(id).catch(() => {})
      const keys = async () => (await list('keys')).filter((key) => key.id === id)
      const { fingerprint } = (await keys()).find(({ status }) => status === 'denied')
      const after = [like({ status: 'accepted', fingerprint })]
      return { path: '/keys?status=denied', row: id, button: 'Accept', outcome: `Accepted ${id}`, read: keys, after }
    },
    async Reject() {
      const scene = await pendingKey('Reject', 'Rejected new', 'rejected')
      return {
        ...scene,
        meanwhile: () => api.call('POST /v1/keys/{id}/accept', { params: { id: scene.row }, body: {} }),
      }
    },
    Delete: () => pendingKey('Delete', 'Deleted the key', undefined),
  },
  'pages/keys/tokens.tsx': {
    'Add a server'() {
      const contact = fresh('contact')
      const read = () => count('tokens', (token) => token.contact === contact)
      return {
        path: '/keys/tokens',
        button: 'Add a server',
        fill: { Contact: contact },
        outcome: '--token',
        read,
        after: 1,
      }
    },
    async Revoke() {
      const { id } = await api.call('POST /v1/tokens', { body: {} })
      const read = async () => (await find('tokens', id)).status
      return { path: '/keys/tokens', row: id, button: 'Revoke', outcome: 'Revoked', read, after: 'revoked' }
    },
  },
  'pages/members/members.tsx': {
    Invite() {
      const address = `${fresh('person')}@example.com`
      const read = () => count('members', (each) => each.address === address)
      return {
        path: '/members',
        button: 'Invite',
        fill: { Address: address },
        outcome: 'Mailed a link',
        read,
        after: 1,
      }
    },
    'New link': async () => ({ ...(await member('New link', 'Mailed a link')), after: like({ status: 'invited' }) }),
    Edit: async () => ({
      ...(await member('Edit', 'Saved person')),
      fill: { Role: 'run' },
      sends: { role: 'run' },
      after: like({ role: 'run' }),
    }),
    Remove: () => member('Remove', 'Removed person'),
  },
  'pages/members/provider.tsx': {
    'Set provider'() {
      const id = fresh('client')
      const fill = { Issuer: provider.issuer, 'Client id': id, 'Client secret': 'secret' }
      return {
        path: '/members',
        button: 'Set provider',
        fill,
        outcome: 'Saved the provider',
        read: providerSet,
        after: id,
      }
    },
    async 'Delete provider'() {
      await api.call('PUT /v1/provider', { body: { issuer: provider.issuer, ...CLIENT } })
      return { path: '/members', button: 'Delete provider', outcome: 'Deleted the provider', read: providerSet }
    },
  },
  'pages/api-keys.tsx': {
    'New API key'() {
      const name = fresh('key')
      const read = () => count('apikeys', (key) => key.name === name)
      return { path: '/api-keys', button: 'New API key', fill: { Name: name }, outcome: 'mother_key_', read, after: 1 }
    },
    async Revoke() {
      const name = fresh('key')
      await tenant.keyWith({ name, role: 'read' })
      return { path: '/api-keys', row: name, button: 'Revoke', outcome: 'Revoked', read: () => find('apikeys', name) }
    },
  },
  'pages/tenants.tsx': {
    'New tenant'() {
      const name = fresh('other')
      const read = async () => (await operator.all('GET /v1/tenants')).filter((each) => each.name === name).length
      return {
        operator: true,
        path: '/tenants',
        button: 'New tenant',
        fill: { Name: name },
        outcome: 'mother_key_',
        read,
        after: 1,
      }
    },
    Quotas: async () => ({
      ...(await otherTenant('Quotas')),
      fill: { Minions: '5' },
      sends: like({ quotas: { minions: 5 } }),
      outcome: 'Saved the quotas',
      after: like({ quotas: like({ minions: 5 }) }),
    }),
    async 'New key'() {
      const scene = await otherTenant('New key')
      const read = async () => (await scene.other.api.all('GET /v1/apikeys')).length
      return { ...scene, outcome: 'mother_key_', read, after: 2 }
    },
    Suspend: async () => ({
      ...(await otherTenant('Suspend')),
      outcome: 'is suspended',
      after: like({ status: 'suspended' }),
    }),
    async Delete() {
      const scene = await otherTenant('Delete')
      const read = async () => (await scene.read())?.status === 'active'
      return { ...scene, fill: { 'Type its name to confirm': scene.row }, outcome: 'Deleting', read, after: false }
    },
  },
  'pages/releases/moves.tsx': {
    async 'Roll back'() {
      const environment = fresh('env')
      const first = await push(environment)
      await push(environment)
      return {
        path: `/releases/${first}`,
        button: 'Roll back',
        outcome: `${environment} is now on ${first}`,
        read: () => currentIn(environment),
        after: first,
        meanwhile: () => push(environment),
      }
    },
    async Promote() {
      const environment = fresh('env')
      await push(environment)
      const release = await push(fresh('env'))
      return {
        path: `/releases/${release}`,
        button: 'Promote',
        fill: { 'To environment': environment },
        outcome: `${environment} is now on ${release}`,
        read: () => currentIn(environment),
        after: release,
        meanwhile: () => push(environment),
      }
    },
  },
  'pages/webhooks/webhooks.tsx': {
    'New webhook'() {
      const name = fresh('hook')
      const read = () => count('webhooks', (each) => each.name === name)
      return {
        path: '/webhooks',
        button: 'New webhook',
        fill: { URL: receiver, Name: name },
        outcome: 'whsec_',
        read,
        after: 1,
      }
    },
  },
  'pages/webhooks/webhook.tsx': {
    Edit: async () => ({
      ...(await webhook()),
      button: 'Edit',
      fill: { Enabled: false },
      sends: { enabled: false, ifVersion },
      outcome: 'Saved the webhook',
      after: like({ enabled: false, events: ['key.denied'] }),
    }),
    async 'Rotate secret'() {
      const scene = await webhook()
      return { ...scene, button: 'Rotate secret', outcome: 'whsec_', after: like({ version: scene.version + 1 }) }
    },
    Delete: async () => ({ ...(await webhook()), button: 'Delete', outcome: 'Deleted the webhook', after: undefined }),
  },
  'pages/alerts/actions.tsx': {
    async Silence() {
      const { id } = (await vulnerable()).minion
      const read = async () => (await alertOf(id)).status
      return {
        path: '/alerts',
        row: id,
        button: 'Silence',
        fill: { Snooze: true },
        outcome: 'The alert is snoozed',
        read,
        after: 'snoozed',
      }
    },
    async Resume() {
      const { alert } = await vulnerable()
      await handle(alert, 'acknowledge')
      const read = async () => (await alertOf(alert.minion)).status
      return {
        path: '/alerts',
        row: alert.minion,
        button: 'Resume',
        outcome: 'The alert is open again',
        read,
        after: 'open',
      }
    },
  },
  'pages/alerts/mutes.tsx': {
    async Lift() {
      const { alert } = await vulnerable()
      await handle(alert, 'mute')
      const read = () => count('mutes', (mute) => mute.minion === alert.minion)
      return { path: '/alerts/mutes', row: alert.minion, button: 'Lift', outcome: 'Lifted the mute', read, after: 0 }
    },
  },
  'pages/alerts/mail.tsx': {
    async 'Ask again'() {
      const address = `${fresh('owner')}@example.com`
      await minion(undefined, { contact: address })
      const read = async () => mother.deps.mail.to(address).length
      await expect
        .poll(async () => (await mother.deps.table.get(recipientKey(tenant.id, address))).status)
        .toBe('asked')
      await mother.deps.table.mutate(recipientKey(tenant.id, address), (asked) => ({ ...asked, since: 0 }))
      return { path: '/alerts/mail', row: address, button: 'Ask again', outcome: 'will be asked again', read, after: 2 }
    },
  },
  'pages/alerts/fix.tsx': {
    async Fix() {
      const { id } = (await vulnerable()).minion
      const after = [like({ kwarg: like({ test: true }) })]
      return { path: '/alerts', row: id, button: 'Fix', outcome: 'Watch the test run', read: () => jobsOf(id), after }
    },
    async 'Roll out the fix'() {
      const { minion, alert } = await vulnerable()
      const { job } = await api.call('POST /v1/fixes', { body: { alerts: [alert.id] } })
      await minion.work(() => fixTested(true))
      const read = async () => (await jobsOf(minion.id)).map(({ kwarg }) => kwarg.test)
      return {
        path: `/jobs/${job.jid}`,
        button: 'Roll out the fix',
        outcome: 'canary of 1',
        read,
        after: [false, true],
      }
    },
  },
  'pages/jobs/job.tsx': {
    async 'Cancel job'() {
      const { id } = await minion()
      const { jid } = await tenant.start(id, 'cmd.run')
      const read = () => tenant.statuses(jid)
      return {
        path: `/jobs/${jid}`,
        button: 'Cancel job',
        outcome: 'Cancelled the job',
        read,
        after: { [id]: 'cancelled' },
      }
    },
    async Retry() {
      const host = await minion()
      const { jid } = await tenant.start(host.id, 'cmd.run')
      await host.work(() => ({ retcode: 1 }))
      const read = async () => (await jobsOf(host.id)).length
      return { path: `/jobs/${jid}`, button: 'Retry', outcome: '1 pending', read, after: 2 }
    },
  },
  'pages/orchestrations/orchestration.tsx': {
    async 'Cancel orchestration'() {
      const { jid } = await orchestrate('waits', 'a: {salt.wait_for_event: [id_list: [x], timeout: 86400]}')
      const read = async () => (await api.call('GET /v1/orchestrations/{jid}', { params: { jid } })).cancelledBy
      const outcome = 'Cancelled the orchestration'
      return { path: `/orchestrations/${jid}`, button: 'Cancel orchestration', outcome, read, after: 'admin' }
    },
  },
  'pages/ships/plan.tsx': {
    async Plan() {
      const { environment, id } = await helpersOf(tenant).plan()
      await push(environment)
      const read = () => count('plans', (plan) => plan.environment === environment && plan.id !== id)
      return {
        path: '/releases',
        row: await currentIn(environment),
        button: 'Plan',
        outcome: 'The test run has started',
        read,
        after: 1,
      }
    },
    async Ship() {
      const { id } = await helpersOf(tenant).plan()
      const read = () => count('ships', (ship) => ship.id === id)
      return { path: `/ships/plans/${id}`, button: 'Ship', outcome: 'The ship has started', read, after: 1 }
    },
  },
  'pages/ships/ship.tsx': {
    async 'Cancel ship'() {
      const { id } = await api.call('POST /v1/ships', { body: { plan: (await helpersOf(tenant).plan()).id } })
      const read = async () => (await api.call('GET /v1/ships/{id}', { params: { id } })).cause
      return {
        path: `/ships/${id}`,
        button: 'Cancel ship',
        outcome: 'Cancelled the ship',
        read,
        after: 'cancelled by admin',
      }
    },
  },
  'pages/run/start.tsx': {
    async Run() {
      const stem = fresh('wide')
      await Promise.all(Array.from({ length: 11 }, (_, at) => minion(`${stem}-${at}`)))
      return {
        path: `/run?tgt=${stem}-*&fun=cmd.run`,
        button: 'Run',
        outcome: '11 pending',
        read: async () => (await jobsOf(`${stem}-*`)).map(({ total }) => total),
        after: [11],
        meanwhile: () => minion(`${stem}-late`),
      }
    },
  },
  'pages/gpg-keys.tsx': {
    async 'Add GPG key'() {
      const { key, read } = await gpgKey()
      return {
        path: '/pillar',
        button: 'Add GPG key',
        fill: { 'Private key': key, Environments: 'base, staging' },
        outcome: 'Stored the GPG key',
        read,
        after: like({ environments: ['base', 'staging'] }),
      }
    },
    async Remove() {
      const { name, key, read } = await gpgKey()
      await api.call('PUT /v1/pillar/gpg-keys', { body: { key, environments: ['base'] } })
      return { path: '/pillar', row: name, button: 'Remove', outcome: 'Removed the GPG key', read, after: undefined }
    },
  },
  'pages/pillar-values.tsx': {
    'Hand on': async () => ({
      ...(await detached()),
      button: 'Hand on',
      fill: { 'To a': 'category', Named: 'vagrant' },
      outcome: 'Category vagrant is open: a minion whose token names no category can claim it',
      after: [like({ scope: 'category:vagrant', state: 'attached' })],
    }),
    Remove: async () => ({ ...(await detached()), button: 'Remove', outcome: 'Removed the values', after: [] }),
  },
}
