import { Plus, Users } from 'lucide-react'
import { useState } from 'react'
import type { ResponseOf } from '../../../functions/api/client.ts'
import { type ItemOf, useApi, useList } from '../../api.ts'
import { useMe, useRights } from '../../session/rights.ts'
import { Copyable } from '../../ui/copy.tsx'
import { Action } from '../../ui/dialog.tsx'
import { Check, Choice, Field } from '../../ui/fields.tsx'
import { onlyChanged } from '../../ui/form.ts'
import { Card, Page } from '../../ui/page.tsx'
import { Empty, Loaded, Warnings } from '../../ui/states.tsx'
import { Badge } from '../../ui/status.tsx'
import { List } from '../../ui/table.tsx'
import { chips, When } from '../../ui/text.tsx'
import { dateOf, HandedOver, MadeTable, Origin } from '../api-keys.tsx'
import { useCategoryNames } from '../categories.tsx'
import { Provider } from './provider.tsx'

type Member = ItemOf<'GET /v1/members'>

export function Members() {
  const me = useMe()
  return (
    <Page title="Members" about="People who sign in as themselves. The audit log names them." actions={<Invite />}>
      <Card>
        <List
          list={useList('GET /v1/members', {})}
          id={({ id }) => id}
          columns={{
            member: ({ id, address, status, alerts, expiresAt }) => (
              <>
                <strong className={address.length <= 30 ? 'whole' : undefined}>{address}</strong>{' '}
                {id === me.key.id && <Badge status="you" tone="info" />}
                {status !== 'active' && <Badge status={status} />}
                {alerts && <small>asks for alerts by mail</small>}
                {expiresAt && status !== 'expired' && (
                  <small>
                    expires <When time={expiresAt} />
                  </small>
                )}
              </>
            ),
            role: ({ role, returns, functions }) => (
              <>
                {role === 'read' && returns ? 'read, with returns' : role} {functions && chips(functions)}
              </>
            ),
            categories: ({ categories }) => (categories ? chips(categories) : 'all'),
            invited: (member) => <Origin {...member} />,
            'last seen': ({ lastUsedAt }) => <When time={lastUsedAt} />,
          }}
          actions={(member) => (
            <>
              <Edit member={member} />
              <NewLink member={member} />
              {member.id !== me.key.id && <Remove member={member} />}
            </>
          )}
          empty={
            <Empty icon={Users} title="No members">
              Invite a colleague in place of sharing a key.
            </Empty>
          }
        />
      </Card>
      {useRights().owner && <Provider />}
    </Page>
  )
}

function Rights({ member }: { member?: Member }) {
  const [ticked, tick] = useState(member?.categories ?? [])
  // A ticked box stays when its category is deleted, or the member would get all of them.
  const names = [...new Set([...useCategoryNames(), ...ticked])]
  return (
    <>
      <Choice
        label="Role"
        name="role"
        defaultValue={member?.role}
        choices={[
          ['read', 'read: look only'],
          ['run', 'run: also run jobs and push'],
          ['admin', 'admin: also manage members, keys and settings'],
        ]}
      />
      <fieldset>
        <legend>Only these categories</legend>
        <div className="row">
          {names.map((name) => (
            <Check
              key={name}
              name="categories"
              value={name}
              label={name}
              defaultChecked={ticked.includes(name)}
              onChange={() => tick([...ticked, name])}
            />
          ))}
        </div>
        <small>With none ticked, they reach all that you do.</small>
      </fieldset>
      <Check name="alerts" label="Mail them alerts and the weekly digest" defaultChecked={member?.alerts} />
    </>
  )
}

function linkOutcome({ address, link }: ResponseOf<'POST /v1/members'>) {
  if (!link.url) return `Mailed a link to ${address}`
  return (
    <>
      <Warnings texts={link.mailProblem ? [link.mailProblem] : []} />
      <p>Pass this link to {address} alone. It signs in whoever opens it first, within a week.</p>
      <Copyable text={link.url} />
    </>
  )
}

function PassOn() {
  const mail = useApi('GET /v1/sign-in', {}, { fixed: true }).data?.mail
  return mail && <Check name="passOn" label="Give me the link to pass on, and mail nothing" />
}

function Invite() {
  const me = useMe()
  return (
    <Action
      label="Invite"
      icon={Plus}
      look="primary"
      title="Invite a member"
      perform={(client, form) =>
        client.call('POST /v1/members', {
          body: {
            address: form.required('address'),
            role: form.required('role') as Member['role'],
            categories: form.chosen('categories') ?? me.categories,
            functions: me.functions,
            alerts: form.checked('alerts') || undefined,
            allowExpiry: form.checked('allowExpiry') || undefined,
            mail: !form.checked('passOn'),
          },
        })
      }
      done={linkOutcome}
    >
      <Field label="Address" name="address" type="email" required />
      <Rights />
      <PassOn />
      {me.expiresAt && (
        <Check
          name="allowExpiry"
          label="Allow the expiry"
          hint={`Your own access ends on ${dateOf(me.expiresAt)}. They, and their schedules, stop with it.`}
        />
      )}
    </Action>
  )
}

function NewLink({ member: { id, address } }: { member: Member }) {
  return (
    <Action
      label="New link"
      title={`Make ${address} a new link?`}
      perform={(client, form) =>
        client.call('POST /v1/members/{id}/link', { params: { id }, body: { mail: !form.checked('passOn') } })
      }
      done={linkOutcome}
    >
      <p>It signs them in to this tenant once. Their last link stops working.</p>
      <PassOn />
    </Action>
  )
}

function Edit({ member }: { member: Member }) {
  const me = useMe()
  return (
    <Action
      label="Edit"
      title={`Edit ${member.address}`}
      verb="Save"
      perform={(client, form) =>
        client.call('PATCH /v1/members/{id}', {
          params: { id: member.id },
          body: onlyChanged(form, {
            role: form.required('role') as Member['role'],
            categories: form.chosen('categories') ?? me.categories ?? null,
            alerts: form.checked('alerts'),
            expiresAt: null,
            reset: true,
            made: form.text('made') as 'keep' | 'revoke' | undefined,
          }),
        })
      }
      done={() => `Saved ${member.address}`}
    >
      <Rights member={member} />
      <Choice
        label="What they made and could no longer make"
        name="made"
        choices={[
          ['', 'Tell me, and change nothing'],
          ['revoke', 'Revoke it'],
          ['keep', 'Keep it working'],
        ]}
      />
      {member.expiresAt && (
        <Check name="expiresAt" label="Let them stay for as long as you do" hint="They may have to sign in again." />
      )}
      <Check name="reset" label="End their logins" hint="This also forgets their account at the provider." />
    </Action>
  )
}

function Remove({ member: { id, address } }: { member: Member }) {
  return (
    <Action
      label="Remove"
      title={`Remove ${address}?`}
      danger
      perform={(client, form) =>
        client.call('DELETE /v1/members/{id}', {
          params: { id },
          query: { made: form.checked('keep') ? 'keep' : 'revoke' },
        })
      }
      done={() => `Removed ${address}`}
    >
      <p>Their logins end at once, and their queued jobs do not start.</p>
      <Consequences id={id} />
    </Action>
  )
}

function Consequences({ id }: { id: string }) {
  return (
    <Loaded query={useApi('GET /v1/members/{id}/removal', { params: { id } })}>
      {({ revoked = [], kept = [], handedOver = [], loggedOut = [] }) => (
        <>
          {revoked.length > 0 && (
            <>
              <p>They made these, which are revoked:</p>
              <MadeTable rows={revoked} />
              <Check name="keep" label="Keep these working" hint="They may still hold them." />
            </>
          )}
          <HandedOver duties={handedOver} />
          {kept.length > 0 && <p>These stay. Check that you know them:</p>}
          <MadeTable rows={kept} />
          {loggedOut.length > 0 && <p>They were handed links for {loggedOut.join(', ')}, who must sign in again.</p>}
        </>
      )}
    </Loaded>
  )
}
