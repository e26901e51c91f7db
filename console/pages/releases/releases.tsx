import { Package } from 'lucide-react'
import { useId, useState } from 'react'
import { Link } from 'react-router'
import { sizeText } from '../../../shared/files/limits.ts'
import { type ItemOf, useList } from '../../api.ts'
import { Action } from '../../ui/dialog.tsx'
import { Field, options, plainChoices } from '../../ui/fields.tsx'
import { Card, Page } from '../../ui/page.tsx'
import { Empty, Loaded, Problem } from '../../ui/states.tsx'
import { Badge } from '../../ui/status.tsx'
import { Table } from '../../ui/table.tsx'
import { counted, When } from '../../ui/text.tsx'
import { Changes } from './changes.tsx'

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
          release: ({ id, message, current }) => (
            <>
              <Link className="name" to={`/releases/${id}`}>
                {message ?? 'No message'}
              </Link>{' '}
              {current && <Badge status="current" />}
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
        actions={(release) => <Moves release={release} all={all} />}
        empty={null}
      />
    </Card>
  ))
}

export function Moves({ release, all }: { release: ReleaseRow; all: ReleaseRow[] }) {
  const { id, environment, current, mayChange } = release
  if (!mayChange) return null
  const history = all.filter((row) => row.environment === environment)
  const now = history.find((row) => row.current)
  const back = now && history.indexOf(release) > history.indexOf(now)
  return (
    <>
      {!current && (
        <Action
          label={back ? 'Roll back' : 'Roll forward'}
          title={`Roll ${environment} ${back ? 'back' : 'forward'} to ${id}?`}
          perform={(client) =>
            client.call('POST /v1/environments/{name}/rollback', {
              params: { name: environment },
              body: { release: id },
            })
          }
          done={() => `${environment} is now on ${id}`}
        >
          <p>Nothing runs now. Minions get these changes at their next highstate:</p>
          {now && <Changes from={now.id} to={id} readable framed />}
        </Action>
      )}
      <Action
        label="Promote"
        title={`Promote ${id}`}
        perform={(client, form) =>
          client.call('POST /v1/environments/{name}/promote', {
            params: { name: form.text('environment') ?? '' },
            body: { release: id },
          })
        }
        done={({ environment, warnings }) => {
          const moved = `${environment} is now on ${id}`
          if (warnings.length === 0) return moved
          return (
            <>
              <p>{moved}.</p>
              <Problem error={warnings.join('\n')} />
            </>
          )
        }}
      >
        <Destination
          id={id}
          others={all.filter((row) => row.current && row.mayChange && row.environment !== environment)}
        />
      </Action>
    </>
  )
}

function Destination({ id, others }: { id: string; others: ReleaseRow[] }) {
  const [name, setName] = useState('')
  const list = useId()
  const there = others.find(({ environment }) => environment === name.trim())
  return (
    <>
      <Field
        label="To environment"
        name="environment"
        required
        list={list}
        hint="Its states and its pillar files become current there. A new name makes a new environment."
        value={name}
        onChange={(event) => setName(event.target.value)}
      />
      <datalist id={list}>{options(plainChoices(others.map(({ environment }) => environment)))}</datalist>
      {there && <Changes from={there.id} to={id} readable framed />}
    </>
  )
}
