import type { ResponseOf } from '../../../functions/api/client.ts'
import { matches } from '../../ui/filters.tsx'
import { Fold } from '../../ui/fold.tsx'
import { Card } from '../../ui/page.tsx'
import { Badge } from '../../ui/status.tsx'
import { Table, useFirst } from '../../ui/table.tsx'
import { counted } from '../../ui/text.tsx'

type Found = NonNullable<ResponseOf<'GET /v1/minions/{id}/packages'>['applications']>['found']

/** The applications that a minion has found, each with those of its packages that match the search. */
export function Applications({ found, search }: { found: Found; search: Parameters<typeof matches>[0] }) {
  const matching = found
    .map((each) => ({ ...each, packages: each.packages.filter(({ name }) => matches(search, name, each.path)) }))
    .filter(({ path, packages }) => packages.length > 0 || matches(search, path))
  const [shown, more] = useFirst(matching, 20)
  if (matching.length === 0) return null
  return (
    <Card title="Applications">
      {shown.map(({ path, ecosystem, packages, problem }) => (
        <Fold
          key={`${ecosystem} ${path}`}
          summary={
            <>
              <strong>{path}</strong>
              {problem && <Badge status="unknown" />}
              <span className="gist">{problem ?? counted(packages.length, 'package')}</span>
              <small>{ecosystem}</small>
            </>
          }
        >
          <div className="states">
            <Table
              rows={packages}
              id={({ name, version }) => `${name} ${version}`}
              columns={{
                package: ({ name }) => <strong>{name}</strong>,
                version: ({ version }) => (version ? <code>{version}</code> : 'no numbered release'),
              }}
              empty={null}
            />
          </div>
        </Fold>
      ))}
      {more}
    </Card>
  )
}
