/** Each move names the release that its diff starts from, so the service refuses it if that is no longer current. */
import { useId, useState } from 'react'
import { Action, withWarnings } from '../../ui/dialog.tsx'
import { Field, options, plainChoices } from '../../ui/fields.tsx'
import { counted } from '../../ui/text.tsx'
import { Changes } from './changes.tsx'
import type { ReleaseRow } from './releases.tsx'

const currentIn = (all: ReleaseRow[], name: string): ReleaseRow | undefined =>
  all.find(({ environment, current }) => current && environment === name)

const movedText = ({
  environment,
  release,
  readers,
}: {
  environment: string
  release: string
  readers: number
}): string =>
  `${environment} is now on ${release}; it is read by ${counted(readers, 'minion')}, and nothing is applied yet`

export function Roll({ release, all }: { release: ReleaseRow; all: ReleaseRow[] }) {
  const { id, environment } = release
  const now = currentIn(all, environment)
  if (!now || now.id === id) return null
  const way = all.indexOf(release) > all.indexOf(now) ? 'back' : 'forward'
  return (
    <Action
      label={`Roll ${way}`}
      title={`Roll ${environment} ${way} to ${id}?`}
      perform={(client) =>
        client.call('POST /v1/environments/{name}/rollback', {
          params: { name: environment },
          body: { release: id, replaces: now.id },
        })
      }
      done={movedText}
    >
      <p>
        Another release can give people access again; plan it to see who. Nothing runs now; for that, ship it. Minions
        get these changes at their next highstate:
      </p>
      <Changes from={now.id} to={id} readable framed />
    </Action>
  )
}

export function Promote({ id, all, look }: { id: string; all: ReleaseRow[]; look?: string }) {
  return (
    <Action
      label="Promote"
      look={look}
      title={`Promote ${id}`}
      perform={(client, form) => {
        const name = form.required('name')
        const body = { release: id, replaces: currentIn(all, name)?.id ?? null }
        return client.call('POST /v1/environments/{name}/promote', { params: { name }, body })
      }}
      done={(move) => withWarnings(movedText(move), move.warnings)}
    >
      <Destination id={id} all={all} />
    </Action>
  )
}

function Destination({ id, all }: { id: string; all: ReleaseRow[] }) {
  const [name, setName] = useState('')
  const list = useId()
  const there = currentIn(all, name.trim())
  const others = all.filter((row) => row.current && row.mayChange && row.id !== id)
  return (
    <>
      <Field
        label="To environment"
        name="name"
        required
        list={list}
        hint="Its states and its pillar files become current there. A new name makes a new environment."
        value={name}
        onChange={(event) => setName(event.target.value)}
      />
      <datalist id={list}>{options(plainChoices(others.map(({ environment }) => environment)))}</datalist>
      {there && <Changes from={there.id} to={id} readable={there.mayChange} framed />}
    </>
  )
}
