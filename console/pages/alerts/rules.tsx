import { PackageSearch, Plus } from 'lucide-react'
import { ECOSYSTEMS, packageOf } from '../../../shared/advisories/applications/ecosystems.ts'
import { type ItemOf, useList } from '../../api.ts'
import { useRights } from '../../session/rights.ts'
import { Action } from '../../ui/dialog.tsx'
import { Choice, Field, NAME_RULE, plainChoices } from '../../ui/fields.tsx'
import { onlyChanged } from '../../ui/form.ts'
import { Card } from '../../ui/page.tsx'
import { Empty } from '../../ui/states.tsx'
import { Badge } from '../../ui/status.tsx'
import { List } from '../../ui/table.tsx'

type Rule = ItemOf<'GET /v1/alert-rules'>

export const RATINGS: Rule['severity'][] = ['critical', 'high', 'medium', 'low', 'negligible']

export function Rules() {
  return (
    <Card>
      <List
        list={useList('GET /v1/alert-rules', {})}
        id={({ name }) => name}
        columns={{
          rule: ({ name, note }) => (
            <>
              <strong>{name}</strong>
              <small>{note}</small>
            </>
          ),
          'vulnerable when': (rule) => (
            <>
              <code>{`${packageOf(rule)} < ${rule.below}`}</code>
              {rule.ecosystem && <small>{rule.ecosystem}</small>}
            </>
          ),
          severity: ({ severity }) => <Badge status={severity} />,
        }}
        actions={
          useRights().owner &&
          ((rule) => (
            <>
              <EditRule rule={rule} />
              <Delete {...rule} />
            </>
          ))
        }
        empty={
          <Empty icon={PackageSearch} title="No rules">
            A rule counts a package below a version as vulnerable, where no advisory says so.
          </Empty>
        }
      />
    </Card>
  )
}

export function EditRule({ rule }: { rule?: Rule }) {
  return (
    <Action
      {...(rule ? { label: 'Edit' } : { label: 'New rule', icon: Plus, look: 'primary' })}
      title={rule ? `Edit the rule ${rule.name}` : 'New package rule'}
      verb="Save"
      perform={(client, form) => {
        const params = { name: rule?.name ?? form.required('name') }
        const fields = {
          package: form.required('package'),
          below: form.required('below'),
          severity: form.text('severity') as Rule['severity'],
        }
        const note = form.text('note')
        const ecosystem = ECOSYSTEMS.find((each) => each === form.text('ecosystem'))
        const ifVersion = rule?.version ?? 0
        if (!rule)
          return client.call('PUT /v1/alert-rules/{name}', { params, body: { ...fields, ecosystem, note, ifVersion } })
        const changed = onlyChanged(form, { ...fields, ecosystem: ecosystem ?? null, note: note ?? null })
        return client.call('PATCH /v1/alert-rules/{name}', { params, body: { ...changed, ifVersion } })
      }}
      done={({ name }) => `Saved ${name}`}
    >
      <div className="fields">
        {!rule && <Field label="Name" name="name" {...NAME_RULE} />}
        <Choice
          label="Severity"
          name="severity"
          defaultValue={rule?.severity ?? 'high'}
          choices={plainChoices(RATINGS)}
        />
      </div>
      <div className="fields">
        <Field label="Package" name="package" required placeholder="wordpress" defaultValue={rule && packageOf(rule)} />
        <Field label="Vulnerable below version" name="below" required placeholder="6.5" defaultValue={rule?.below} />
      </div>
      <Choice
        label="Ecosystem"
        name="ecosystem"
        defaultValue={rule?.ecosystem ?? 'system'}
        choices={plainChoices(['system', ...ECOSYSTEMS])}
      />
      <Field label="Note" name="note" defaultValue={rule?.note ?? ''} />
    </Action>
  )
}

function Delete({ name, version }: Rule) {
  return (
    <Action
      label="Delete"
      title={`Delete the rule ${name}?`}
      danger
      perform={(client) =>
        client.call('DELETE /v1/alert-rules/{name}', { params: { name }, query: { ifVersion: version } })
      }
      done={() => `Deleted ${name}`}
    >
      <p>Alerts that it alone caused will resolve.</p>
    </Action>
  )
}
