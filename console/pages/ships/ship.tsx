import { Ban } from 'lucide-react'
import { Link, useParams } from 'react-router'
import type { ShipDetail } from '../../../shared/ships/schemas.ts'
import { grantText, stepTitle } from '../../../shared/ships/wording.ts'
import { useApi } from '../../api.ts'
import { Action } from '../../ui/dialog.tsx'
import { Card, Facts, Page } from '../../ui/page.tsx'
import { Empty, Loaded, Notice, Warnings } from '../../ui/states.tsx'
import { Badge, Legend, Meter } from '../../ui/status.tsx'
import { Table, useFirst } from '../../ui/table.tsx'
import { When } from '../../ui/text.tsx'
import { factsOf, Groups, whileRunning } from './report.tsx'

/** What needs attention comes first. */
const ORDER =
  'not-restored failed unhealthy unchecked away applying checking restoring restored shipped waiting untouched gone'.split(
    ' ',
  )

export function Ship() {
  const { id = '' } = useParams()
  const query = useApi('GET /v1/ships/{id}', { params: { id } }, { every: whileRunning })
  const ship = query.data
  return (
    <Page
      title={ship ? `Ship to ${ship.environment}` : 'Ship'}
      back={['Plans and ships', '/ships']}
      status={ship && <Badge status={ship.verdict} />}
      actions={ship && <Cancel ship={ship} />}
    >
      <Loaded query={query}>{(loaded) => <Course ship={loaded} />}</Loaded>
    </Page>
  )
}

function Course({ ship }: { ship: ShipDetail }) {
  const { id, cause, summary, counts, withheld } = ship
  const inOrder = ship.minions.toSorted((a, b) => ORDER.indexOf(a.status) - ORDER.indexOf(b.status))
  const [minions, more] = useFirst(inOrder, 50)
  return (
    <>
      <Warnings
        texts={[
          ...(cause ? [`Stopped: ${cause}.`] : []),
          ...ship.grants.map((grant) => `Going back granted access again: ${grantText(grant)}`),
          ...ship.warnings,
        ]}
      />
      {summary && <Notice>{summary}</Notice>}
      <Groups groups={ship.failures} applied />
      <Groups groups={ship.restoreFailures} applied />
      <Card>
        <div className="progress">
          <Meter counts={counts} order={ORDER} />
          <Legend counts={counts} order={ORDER} />
        </div>
        <Facts facts={{ ...factsOf(ship), Plan: <Link to={`/ships/plans/${id}`}>What it changes</Link> }} />
      </Card>
      <Card title="Steps">
        <Table
          rows={ship.steps}
          id={({ jid }) => jid}
          columns={{
            step: (step) => (
              <Link className="name" to={`/jobs/${step.jid}`}>
                {stepTitle(step)}
              </Link>
            ),
            started: ({ startedAt }) => <When time={startedAt} />,
          }}
          empty={<Empty title="No step has started" />}
        />
      </Card>
      {!withheld && minions.length > 0 && (
        <Card title="Minions">
          <Table
            rows={minions}
            id={(_, at) => `${at}`}
            columns={{
              minion: (minion) => <span className="name">{minion.id}</span>,
              status: ({ status }) => <Badge status={status} />,
              note: ({ note }) => note,
            }}
            empty={null}
          />
          {more}
        </Card>
      )}
    </>
  )
}

function Cancel({ ship: { id, verdict, withheld, cause } }: { ship: ShipDetail }) {
  if (withheld || cause || verdict !== 'running') return null
  return (
    <Action
      label="Cancel ship"
      icon={Ban}
      look=""
      title="Cancel this ship?"
      danger
      perform={(client) => client.call('POST /v1/ships/{id}/cancel', { params: { id } })}
      done={() => 'Cancelled the ship'}
    >
      <p>No further batch starts. The minions that have applied the release then apply the former one again.</p>
    </Action>
  )
}
