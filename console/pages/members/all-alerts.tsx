/** The open alerts of every tenant that this browser holds. Each is read with that tenant's own login. */
import { ApiError } from '../../../functions/api/client.ts'
import { alertPath } from '../../../shared/alerts/page.ts'
import { useLoad } from '../../api.ts'
import { clientFor, enter } from '../../session/credential.ts'
import { type Held, useHeld } from '../../session/held.ts'
import { Card, Page } from '../../ui/page.tsx'
import { Empty, Loaded, Message } from '../../ui/states.tsx'
import { Badge } from '../../ui/status.tsx'
import { Table } from '../../ui/table.tsx'
import { capitalised, When } from '../../ui/text.tsx'
import { type Alert, KINDS } from '../alerts/kinds.ts'

const SHOWN = 100

export function AllAlerts() {
  return (
    <Page title="All tenants" about="The open alerts of each tenant that this browser is signed in to.">
      {useHeld().map((held) => (
        <OfTenant key={held.key} tenant={held.tenant} login={held.key} />
      ))}
    </Page>
  )
}

/** Gives one more than is shown, if there are more. */
async function openAlerts(login: string, signal: AbortSignal): Promise<Alert[]> {
  const found: Alert[] = []
  try {
    for await (const alert of clientFor(login).items('GET /v1/alerts', { query: { status: 'open' }, signal })) {
      if (found.push(alert) > SHOWN) break
    }
  } catch (error) {
    // A 401 would otherwise end the login of the tenant in use.
    throw error instanceof ApiError && error.status === 401
      ? new Error('your login here has ended; sign in again')
      : error
  }
  return found
}

function OfTenant({ tenant, login }: Pick<Held, 'tenant'> & { login: string }) {
  const query = useLoad(['open alerts', login], (_, signal) => openAlerts(login, signal))
  const open = (path: string, text: string) => (
    <button type="button" className="button small" onClick={() => enter(login, path)}>
      {text}
    </button>
  )
  const more = (query.data?.length ?? 0) > SHOWN
  return (
    <Card title={tenant} aside={open('/alerts', more ? `Over ${SHOWN}: open them all` : `Open ${tenant}`)}>
      <Loaded query={query}>
        {(alerts) => (
          <Table
            rows={alerts.slice(0, SHOWN)}
            id={({ id }) => id}
            columns={{
              alert: ({ kind, severity, summary }) => (
                <>
                  <strong>{KINDS[kind]}</strong> <Badge status={severity} />
                  <small>
                    <Message text={capitalised(summary)} />
                  </small>
                </>
              ),
              minion: ({ minion }) => minion,
              opened: ({ openedAt }) => <When time={openedAt} />,
            }}
            actions={(alert) => open(alertPath(alert), 'Show')}
            empty={<Empty title="No open alerts" />}
          />
        )}
      </Loaded>
    </Card>
  )
}
