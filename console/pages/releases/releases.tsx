import { Package } from 'lucide-react'
import { Link } from 'react-router'
import { sizeText } from '../../../shared/releases/limits.ts'
import { type ItemOf, useList } from '../../api.ts'
import { Card, Page } from '../../ui/page.tsx'
import { Empty, Loaded } from '../../ui/states.tsx'
import { Badge } from '../../ui/status.tsx'
import { Table } from '../../ui/table.tsx'
import { counted, pathWith, When } from '../../ui/text.tsx'
import { PlanRelease } from '../ships/plan.tsx'
import { Promote, Roll } from './moves.tsx'

export type ReleaseRow = ItemOf<'GET /v1/releases'>

export const useReleases = () => useList('GET /v1/releases', {})

export function Releases() {
  return (
    <Page
      title="Releases"
      about="Each push is a release. Minions use their environment's current one from their next run."
    >
      <Loaded query={useReleases()}>{(all) => <Environments all={all} />}</Loaded>
    </Page>
  )
}

function Environments({ all }: { all: ReleaseRow[] }) {
  if (all.length === 0) {
    return (
      <Card>
        <Empty icon={Package} title="Nothing has been pushed yet">
          Start a project with <code>mother init static my-salt</code>, then send it with{' '}
          <code>mother push my-salt</code>.
        </Empty>
      </Card>
    )
  }
  return [...new Set(all.map(({ environment }) => environment))].map((name) => (
    <Card key={name} title={name}>
      <Table
        rows={all.filter(({ environment }) => environment === name)}
        id={({ id }) => id}
        columns={{
          release: ({ id, message, current, needsPillarGateway }) => (
            <>
              <Link className="name" to={pathWith(`/releases/${id}`, { env: name })}>
                {message ?? 'No message'}
              </Link>{' '}
              {current && <Badge status="current" />}{' '}
              {needsPillarGateway && <Badge status="needs a pillar gateway" tone="warn" />}
              <small className="mono">{id}</small>
            </>
          ),
          holds: ({ states, pillar }) =>
            `${counted(states.files + pillar.files, 'file')}, ${sizeText(states.bytes + pillar.bytes)}`,
          arrived: ({ how, time, by }) => (
            <>
              <When time={time} />
              <small>
                {how === 'push' ? 'pushed' : 'promoted'} by {by}
              </small>
            </>
          ),
        }}
        actions={(release) =>
          release.mayChange && (
            <>
              <PlanRelease id={release.id} environment={name} />
              <Roll release={release} all={all} />
              <Promote id={release.id} all={all} />
            </>
          )
        }
        empty={null}
      />
    </Card>
  ))
}
