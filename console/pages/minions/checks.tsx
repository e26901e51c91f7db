import { Link } from 'react-router'
import { useApi } from '../../api.ts'
import { useRights } from '../../session/rights.ts'
import { Card } from '../../ui/page.tsx'
import { Problem } from '../../ui/states.tsx'
import { Badge } from '../../ui/status.tsx'
import { Table } from '../../ui/table.tsx'
import { pathWith, When } from '../../ui/text.tsx'
import type { MinionRow } from './minions.tsx'

export function Checks({ minion: { id, presence } }: { minion: MinionRow }) {
  const mayRun = useRights().call('mother.checks')
  const { data, error } = useApi('GET /v1/minions/{id}/checks', { params: { id } })
  if (!data?.items.length) return <Problem error={error} />
  return (
    <Card
      title={presence === 'away' ? 'Checks, as last reported' : 'Checks'}
      aside={
        mayRun && (
          <small>
            <Link to={pathWith('/run', { tgt: id, fun: 'mother.checks' })}>Run them now</Link>
          </small>
        )
      }
    >
      <Table
        rows={data.items}
        id={({ name }) => name}
        columns={{
          check: ({ name }) => name,
          kind: ({ kind }) => kind,
          status: ({ status }) => <Badge status={status} />,
          reason: ({ reason }) => reason,
          since: ({ since }) => <When time={since} />,
        }}
        empty={null}
      />
    </Card>
  )
}
