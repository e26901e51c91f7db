import { Rocket } from 'lucide-react'
import { Link, useParams } from 'react-router'
import type { PlanDetail } from '../../../shared/ships/schemas.ts'
import { grantText } from '../../../shared/ships/wording.ts'
import { counted } from '../../../shared/wording.ts'
import { useApi } from '../../api.ts'
import { Action } from '../../ui/dialog.tsx'
import { Field } from '../../ui/fields.tsx'
import { Card, Facts, Page } from '../../ui/page.tsx'
import { Loaded, Notice, Warnings } from '../../ui/states.tsx'
import { Badge, Legend, Meter } from '../../ui/status.tsx'
import { factsOf, Groups, planCounts, whileRunning } from './report.tsx'

const ORDER = ['failed', 'away', 'would-change', 'changed', 'unchanged']

const grantsOf = ({ grants }: PlanDetail): string[] => grants.map((grant) => `Grants access: ${grantText(grant)}`)

export function Plan() {
  const { id = '' } = useParams()
  const query = useApi('GET /v1/plans/{id}', { params: { id } }, { every: whileRunning })
  const plan = query.data
  return (
    <Page
      title={plan ? `${plan.apply ? 'Trial in' : 'Plan for'} ${plan.environment}` : 'Plan'}
      back={['Plans and ships', '/ships']}
      status={plan && <Badge status={plan.verdict} />}
      actions={plan && <ShipIt plan={plan} />}
    >
      <Loaded query={query}>
        {(loaded) => (
          <>
            {loaded.withheld && <Notice>Only a key that may push to {loaded.environment} can read the report.</Notice>}
            <Warnings texts={[...grantsOf(loaded), ...loaded.warnings]} />
            <Card>
              <div className="progress">
                <Meter counts={planCounts(loaded)} order={ORDER} />
                <Legend counts={planCounts(loaded)} order={ORDER} />
              </div>
              <Facts
                facts={{
                  ...factsOf(loaded),
                  Files: !loaded.withheld && `${counted(loaded.changes.length, 'path')} changed`,
                  Ship: loaded.shipped && <Link to={`/ships/${id}`}>See how it went</Link>,
                }}
              />
            </Card>
            <Groups groups={loaded.groups} applied={loaded.apply} />
          </>
        )}
      </Loaded>
    </Page>
  )
}

function ShipIt({ plan }: { plan: PlanDetail }) {
  const { id, environment, release, total, verdict } = plan
  if (plan.withheld || plan.targeted || plan.shipped || verdict === 'running' || verdict === 'failed') return null
  return (
    <Action
      label="Ship"
      icon={Rocket}
      look="primary"
      title={`Ship ${release} to ${environment}?`}
      perform={(client) => client.call('POST /v1/ships', { body: { plan: id } })}
      done={() => (
        <p>
          The ship has started. <Link to={`/ships/${id}`}>Follow it</Link>.
        </p>
      )}
    >
      <Warnings texts={grantsOf(plan)} />
      <p>
        It goes to {counted(total, 'minion')}: one first, then a quarter at a time, each batch with its checks. If one
        fails, the former release is applied again.
      </p>
    </Action>
  )
}

/** Starts the plan of an existing release, from which it can be shipped. */
export function PlanRelease({ id, environment }: { id: string; environment: string }) {
  return (
    <Action
      label="Plan"
      title={`Plan ${id}`}
      perform={(client, form) =>
        client.call('POST /v1/plans', { body: { environment: form.required('environment'), release: id } })
      }
      done={(plan) => (
        <p>
          The test run has started. <Link to={`/ships/plans/${plan.id}`}>Open the plan</Link>.
        </p>
      )}
    >
      <Field
        label="Environment"
        name="environment"
        required
        defaultValue={environment}
        hint="Its minions make a test run of this release. You can then ship it there."
      />
    </Action>
  )
}
