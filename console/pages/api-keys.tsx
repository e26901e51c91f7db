import { Plus } from 'lucide-react'
import { useState } from 'react'
import type { ResponseOf } from '../../functions/api/client.ts'
import { isOwner } from '../../shared/access/scope.ts'
import { type ItemOf, useList } from '../api.ts'
import { type Me, useMe } from '../session/rights.ts'
import { Secret } from '../ui/copy.tsx'
import { Action } from '../ui/dialog.tsx'
import { Check, Choice, Duration, Field, NAME_RULE } from '../ui/fields.tsx'
import { Card, Page } from '../ui/page.tsx'
import { Empty, Loaded } from '../ui/states.tsx'
import { Badge } from '../ui/status.tsx'
import { List, Table } from '../ui/table.tsx'
import { chips, When } from '../ui/text.tsx'
import { useCategoryNames } from './categories.tsx'

type Key = ItemOf<'GET /v1/apikeys'>
type Made = ItemOf<'GET /v1/apikeys/{id}/made'>
type DutyView = ResponseOf<'DELETE /v1/apikeys/{id}'>['handedOver'][number]

const NOUNS = {
  apikey: 'API key',
  token: 'Token',
  oidc: 'OIDC rule',
  webhook: 'Webhook',
  member: 'Member',
  provider: 'Provider',
}

const dated = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' })
export const dateOf = (time: string): string => dated.format(new Date(time))

/** When a key or token was made, and by which key. Names need not be unique, so the maker's id is shown too. */
export const Origin = ({ createdAt, createdBy, createdById }: Pick<Key, 'createdAt' | 'createdBy' | 'createdById'>) => (
  <>
    <time dateTime={createdAt}>{dateOf(createdAt)}</time>
    <small>
      by {createdBy} {createdById && `(${createdById})`}
    </small>
  </>
)

export function ApiKeys() {
  const me = useMe()
  const list = useList('GET /v1/apikeys', {})
  return (
    <Page title="API keys" about="For scripts and pipelines. Give each the least that it needs." actions={<Create />}>
      <Card>
        <List
          list={list}
          id={({ id }) => id}
          columns={{
            key: ({ id, name }) => (
              <>
                <strong>{name}</strong> {id === me.key.id && <Badge status="yours" tone="info" />}
                <small className="mono">{id}</small>
              </>
            ),
            role: ({ role, returns }) => (role === 'read' && returns ? 'read, with returns' : role),
            categories: ({ categories }) => (categories ? chips(categories) : 'all'),
            functions: ({ functions }) => (functions ? chips(functions) : 'all'),
            made: (key) => <Origin {...key} />,
            'last used': ({ lastUsedAt }) => <When time={lastUsedAt} />,
            expires: ({ expiresAt }) => <When time={expiresAt} />,
          }}
          actions={(key) => <Revoke target={key} keys={list.data ?? []} />}
          empty={<Empty title="No keys" />}
        />
      </Card>
    </Page>
  )
}

/** When the last of the other full admin keys expires, if this one would have outlasted it. The service checks too. */
function lockOutWithout(target: Key, keys: Key[]): string | undefined {
  const end = ({ expiresAt }: Key): number => (expiresAt ? Date.parse(expiresAt) : Number.MAX_SAFE_INTEGER)
  const others = keys.filter((key) => key !== target && isOwner(key) && end(key) > Date.now())
  const [successor] = others.sort((a, b) => end(b) - end(a))
  return (isOwner(target) && successor && end(successor) < end(target) && successor.expiresAt) || undefined
}

function Revoke({ target, keys }: { target: Key; keys: Key[] }) {
  const me = useMe()
  const { id, name } = target
  const lockOut = lockOutWithout(target, keys)
  return (
    <Action
      label="Revoke"
      title={`Revoke the key ${name} (${id})?`}
      danger
      perform={(client, form) =>
        client.call('DELETE /v1/apikeys/{id}', {
          params: { id },
          query: {
            made: form.checked('made') ? 'revoke' : 'keep',
            members: form.text('members') as 'keep' | 'remove' | undefined,
            force: form.checked('force'),
          },
        })
      }
      done={({ kept = [], revoked = [], handedOver = [], loggedOut = [], autoFixStopped = [] }) => {
        const said = `Revoked ${name}${revoked.length > 0 ? ', and what it made' : ''}`
        if (kept.length + handedOver.length + loggedOut.length + autoFixStopped.length === 0) return said
        return (
          <>
            <p>
              {said}. {kept.length > 0 && 'It made these, which still work:'}
            </p>
            <MadeTable rows={kept} />
            <HandedOver duties={handedOver} />
            {loggedOut.length > 0 && <p>It was handed links for {loggedOut.join(', ')}, who must sign in again.</p>}
            {autoFixStopped.length > 0 && (
              <p className="notice warn">
                Unattended fixes ran as it in {autoFixStopped.join(', ')}, and have stopped. To restart them, edit each
                on the Categories page.
              </p>
            )}
          </>
        )
      }}
    >
      <p>It stops working at once, and so do its logins.</p>
      {id === me.key.id && <strong>This is the key that you are using. You will be logged out.</strong>}
      <MadeBy id={id} />
      {lockOut && (
        <>
          <p className="notice warn">
            Without it, every full admin key expires by {dateOf(lockOut)}, and only the operator could make a later one.
            Use it first to make an admin key with no expiry.
          </p>
          <Check name="force" label="Revoke it all the same" />
        </>
      )}
    </Action>
  )
}

function MadeBy({ id }: { id: string }) {
  return (
    <Loaded query={useList('GET /v1/apikeys/{id}/made', { params: { id } })}>
      {(rows) =>
        rows.length > 0 && (
          <>
            <p>It made these, itself or through other keys. They work without it.</p>
            <MadeTable rows={rows} />
            <Check name="made" label="Revoke these too" hint="Do so if the key was stolen." />
            {rows.some(({ kind }) => kind === 'member') && (
              <Choice
                label="If so, the members who have joined"
                name="members"
                choices={[
                  ['', 'Tell me, and change nothing'],
                  ['keep', 'Keep them, and what they made'],
                  ['remove', 'Remove them, and hand their work to me'],
                ]}
              />
            )}
          </>
        )
      }
    </Loaded>
  )
}

const DUTIES = { schedule: 'The schedule', 'auto-fix': 'Unattended fixes in', reactor: 'The reactor of' }

export const HandedOver = ({ duties }: { duties: DutyView[] }) =>
  duties.length > 0 && (
    <>
      <p>These are handed over to you, with no more rights than they had:</p>
      <ul>
        {duties.map(({ kind, name }) => (
          <li key={`${kind} ${name}`}>
            {DUTIES[kind]} <strong>{name}</strong>
          </li>
        ))}
      </ul>
    </>
  )

export const MadeTable = ({ rows }: { rows: Made[] }) => (
  <Table
    rows={rows}
    id={({ id }) => id}
    columns={{
      what: ({ kind, name }) => `${NOUNS[kind]} ${name}`,
      id: ({ id }) => <code>{id}</code>,
      'made by': ({ createdBy }) => createdBy,
    }}
    empty={null}
  />
)

function Create() {
  const me = useMe()
  return (
    <Action
      label="New API key"
      icon={Plus}
      look="primary"
      title="New API key"
      verb="Create"
      perform={(client, form) =>
        client.call('POST /v1/apikeys', {
          body: {
            name: form.required('name'),
            role: form.required('role') as Me['role'],
            returns: form.checked('returns') || undefined,
            categories: form.chosen('categories') ?? me.categories,
            functions: form.words('functions') ?? me.functions,
            expiresIn: form.seconds('expiresIn'),
          },
        })
      }
      done={({ key, expiresAt, shortened }) => (
        <>
          <Secret what="the key" text={key} />
          <p className={shortened ? 'notice warn' : 'muted'}>
            {expiresAt ? `It expires on ${dateOf(expiresAt)}` : 'It does not expire'}
            {shortened && ', sooner than you asked, as no key outlasts its maker'}.
          </p>
        </>
      )}
    >
      <div className="fields">
        <Field label="Name" name="name" {...NAME_RULE} />
        <Duration
          label="Expires in"
          name="expiresIn"
          defaultValue="90d"
          hint={me.expiresAt ? `At the latest with your key, on ${dateOf(me.expiresAt)}.` : 'Blank for never.'}
        />
      </div>
      <Choice
        label="Role"
        name="role"
        choices={[
          ['read', 'read: look only'],
          ['run', 'run: also run jobs and push'],
          ['admin', 'admin: also manage keys and settings'],
        ]}
      />
      <Check
        name="returns"
        label="Read returns"
        hint="Lets the read role see arguments, returns and events, which may hold secrets. The other roles always do."
      />
      <Categories />
      <Field
        label="Only these functions"
        name="functions"
        className="mono"
        hint="Such as state.*, test.ping. Blank for all of yours."
      />
    </Action>
  )
}

function Categories() {
  const [ticked, tick] = useState<string[]>([])
  // A ticked box stays when its category is deleted, or the key would be made for all of them.
  const names = [...new Set([...useCategoryNames(), ...ticked])]
  return (
    <fieldset>
      <legend>Only these categories</legend>
      <div className="row">
        {names.map((name) => (
          <Check key={name} name="categories" value={name} label={name} onChange={() => tick([...ticked, name])} />
        ))}
      </div>
      <small>With none ticked, it reaches all that your key does.</small>
    </fieldset>
  )
}
