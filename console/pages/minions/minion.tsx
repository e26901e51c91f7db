import { ListChecks, Pencil, Play } from 'lucide-react'
import type { ReactNode } from 'react'
import { Link, useParams } from 'react-router'
import { useApi, useList } from '../../api.ts'
import { useRights } from '../../session/rights.ts'
import { Action } from '../../ui/dialog.tsx'
import { Field, Lines } from '../../ui/fields.tsx'
import { onlyChanged } from '../../ui/form.ts'
import { Card, Facts, Page, Tabs } from '../../ui/page.tsx'
import { Empty, Loaded, Problem } from '../../ui/states.tsx'
import { Badge } from '../../ui/status.tsx'
import { List, Table } from '../../ui/table.tsx'
import { chips, minionPath, pathWith, When } from '../../ui/text.tsx'
import { alertTable } from '../alerts/alerts.tsx'
import { CategoryChoice } from '../categories.tsx'
import { JOB_COLUMNS } from '../jobs/jobs.tsx'
import { Outcome, useRun } from '../jobs/outcome.tsx'
import { Checks } from './checks.tsx'
import { Grains, Pillar } from './data.tsx'
import { Files } from './files.tsx'
import { grainText, type MinionRow } from './minions.tsx'
import { Packages } from './packages.tsx'
import { categoryPath, nodegroupPath } from './paths.ts'
import { ExtensionBadge, Upgrade } from './upgrade.tsx'

const TABS: Record<string, (props: { minion: MinionRow }) => ReactNode> = {
  Summary,
  Grains,
  Pillar,
  Packages,
  Files,
  History,
}

const labelsOf = ({ labels }: MinionRow): string[] => Object.entries(labels).map((pair) => pair.join('='))

export function Minion() {
  const { id = '', tab } = useParams()
  const rights = useRights()
  const query = useApi('GET /v1/minions/{id}', { params: { id }, query: { tags: 'all' } })
  const minion = query.data
  const Tab = Object.entries(TABS).find(([name]) => name.toLowerCase() === tab)?.[1] ?? Summary
  const pathOf = (name: string): string => minionPath(id) + (name === 'Summary' ? '' : `/${name.toLowerCase()}`)

  return (
    <Page
      title={id}
      back={['Minions', '/minions']}
      status={
        minion && (
          <>
            <Badge status={minion.presence} />
            <ExtensionBadge minion={minion} />
          </>
        )
      }
      actions={
        minion && (
          <>
            {minion.extension?.status === 'old' && <Upgrade ids={[id]} />}
            {rights.admin && <Assign minion={minion} />}
            {rights.call('state.apply') && (
              <Link className="button" to={pathWith('/run', { tgt: id, fun: 'state.apply' })}>
                Highstate
              </Link>
            )}
            {rights.run && (
              <Link className="button primary" to={pathWith('/run', { tgt: id })}>
                <Play />
                Run
              </Link>
            )}
          </>
        )
      }
    >
      <Loaded query={query}>
        {(loaded) => (
          <>
            <Tabs tabs={Object.fromEntries(Object.keys(TABS).map((name) => [name, pathOf(name)]))} />
            <Tab minion={loaded} />
          </>
        )}
      </Loaded>
    </Page>
  )
}

function Summary({ minion }: { minion: MinionRow }) {
  const { category, conformity } = minion
  return (
    <>
      <Card>
        <Facts
          facts={{
            System: grainText(minion, 'os', 'osrelease'),
            Salt: grainText(minion, 'saltversion'),
            Route: minion.route,
            Category: category && chips([category], categoryPath),
            Nodegroups: chips(minion.nodegroups, nodegroupPath),
            Labels: chips(labelsOf(minion)),
            Contact: minion.contact,
            'Last seen': <When time={minion.lastSeen} />,
            Enrolled: <When time={minion.enrolledAt} />,
          }}
        />
      </Card>
      <OpenAlerts id={minion.id} />
      <Checks minion={minion} />
      {conformity ? (
        <LastHighstate id={minion.id} {...conformity} />
      ) : (
        <Card title="Last highstate">
          <Empty title="It has run no highstate yet" />
        </Card>
      )}
    </>
  )
}

function OpenAlerts({ id }: { id: string }) {
  const { run } = useRights()
  const { data, error } = useApi('GET /v1/alerts', { query: { minion: id } })
  if (!data?.items.length) return <Problem error={error} />
  return (
    <Card title="Alerts">
      <Table rows={data.items} {...alertTable(run, false)} empty={null} />
    </Card>
  )
}

function LastHighstate({ id, jid, status, at }: { id: string } & NonNullable<MinionRow['conformity']>) {
  const run = useRun(jid, id, `${status} ${at}`)
  return (
    <Card
      title={
        <span className="row">
          Last highstate <Badge status={status} />
        </span>
      }
      aside={
        <small>
          <When time={at} /> · <Link to={`/jobs/${jid}`}>See the job</Link>
        </small>
      }
    >
      <Loaded query={run}>
        {(loaded) => (
          <div className="padded stack">
            <Outcome run={loaded} />
          </div>
        )}
      </Loaded>
    </Card>
  )
}

function History({ minion }: { minion: MinionRow }) {
  const list = useList('GET /v1/jobs', { query: { minion: minion.id, limit: 50 } })
  return (
    <Card>
      <List
        list={list}
        columns={JOB_COLUMNS}
        id={(job) => job.jid}
        empty={<Empty icon={ListChecks} title="It has run no job yet" />}
      />
    </Card>
  )
}

function Assign({ minion }: { minion: MinionRow }) {
  return (
    <Action
      label="Edit"
      icon={Pencil}
      look=""
      title={`Edit ${minion.id}`}
      verb="Save"
      perform={(client, form) => {
        const dropped = Object.fromEntries(Object.keys(minion.labels).map((name) => [name, null]))
        const changed = onlyChanged(form, {
          category: form.text('category') ?? null,
          labels: { ...dropped, ...form.pairs('labels') },
          contact: form.text('contact') ?? null,
        })
        const body = { ...changed, ifVersion: minion.version }
        return client.call('PATCH /v1/minions/{id}', { params: { id: minion.id }, body })
      }}
      done={() => `Saved ${minion.id}`}
    >
      <CategoryChoice
        chosen={minion.category}
        hint="It decides which states and pillar the minion may read. What earlier states wrote on the machine stays there."
      />
      <Lines
        label="Labels"
        name="labels"
        hint="One on each line, as name=value."
        defaultValue={labelsOf(minion).join('\n')}
      />
      <Field
        label="Contact"
        name="contact"
        hint="Whom its alerts name. An address here is asked whether it wants them by mail."
        defaultValue={minion.contact ?? ''}
      />
    </Action>
  )
}
