import { Rocket } from 'lucide-react'
import { Link } from 'react-router'
import { type ItemOf, REFRESH_MS, useList } from '../../api.ts'
import { Card, Page } from '../../ui/page.tsx'
import { Empty } from '../../ui/states.tsx'
import { Badge, countsText } from '../../ui/status.tsx'
import { List } from '../../ui/table.tsx'
import { When } from '../../ui/text.tsx'
import { planCounts } from './report.tsx'

type PlanRow = ItemOf<'GET /v1/plans'>
type ShipRow = ItemOf<'GET /v1/ships'>

const every = (rows: { verdict: string }[] | undefined) =>
  rows?.some(({ verdict }) => verdict === 'running') ? 3000 : REFRESH_MS

const columnsUnder = (path: string) => ({
  release: ({ id, message, release }: PlanRow | ShipRow) => (
    <>
      <Link className="name" to={`${path}/${id}`}>
        {message ?? 'No message'}
      </Link>
      <small className="mono">{release}</small>
    </>
  ),
  environment: ({ environment }: PlanRow | ShipRow) => environment,
  verdict: ({ verdict }: PlanRow | ShipRow) => <Badge status={verdict} />,
  minions: (row: PlanRow | ShipRow) => {
    const counts = 'apply' in row ? planCounts(row) : row.counts
    return countsText(counts, Object.keys(counts))
  },
  started: ({ createdAt, user }: PlanRow | ShipRow) => (
    <>
      <When time={createdAt} />
      <small>by {user}</small>
    </>
  ),
})

export function Ships() {
  const ships = useList('GET /v1/ships', { query: { limit: 10 } }, { every })
  const plans = useList('GET /v1/plans', { query: { limit: 20 } }, { every })
  return (
    <Page
      title="Plans and ships"
      about="A plan shows what a release would change. A ship rolls it out with checks, and goes back if they fail."
    >
      <Card title="Ships">
        <List
          list={ships}
          columns={columnsUnder('/ships')}
          id={({ id }) => id}
          empty={
            <Empty icon={Rocket} title="Nothing has been shipped yet">
              Run <code>mother ship</code> in a project, or open a plan.
            </Empty>
          }
        />
      </Card>
      <Card title="Plans">
        <List
          list={plans}
          columns={columnsUnder('/ships/plans')}
          id={({ id }) => id}
          empty={
            <Empty title="No plan has been made yet">
              Run <code>mother plan</code> in a project, or plan one of the <Link to="/releases">releases</Link>.
            </Empty>
          }
        />
      </Card>
    </Page>
  )
}
