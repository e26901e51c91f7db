import { BellOff } from 'lucide-react'
import { Link, useParams } from 'react-router'
import { isFixable } from '../../../shared/alerts/fixable.ts'
import { isAutomation } from '../../../shared/alerts/kinds.ts'
import { alertPath } from '../../../shared/alerts/page.ts'
import { useList } from '../../api.ts'
import { useRights } from '../../session/rights.ts'
import { plainChoices } from '../../ui/fields.tsx'
import { Filter, useFilter } from '../../ui/filters.tsx'
import { Card, Page, Tabs } from '../../ui/page.tsx'
import { Empty, Message } from '../../ui/states.tsx'
import { Badge } from '../../ui/status.tsx'
import { List } from '../../ui/table.tsx'
import { capitalised, MinionLink, When } from '../../ui/text.tsx'
import { useCategoryNames } from '../categories.tsx'
import { Handle } from './actions.tsx'
import { Feeds } from './feeds.tsx'
import { Fix } from './fix.tsx'
import { type Alert, KINDS } from './kinds.ts'
import { Mail } from './mail.tsx'
import { Mutes } from './mutes.tsx'
import { EditRule, Rules } from './rules.tsx'

const STATUSES = ['open', 'acknowledged', 'snoozed', 'muted', 'resolved', 'all'] as const

const TABS = new Map(Object.entries({ mutes: <Mutes />, rules: <Rules />, feeds: <Feeds />, mail: <Mail /> }))

export function Alerts() {
  const { tab } = useParams()
  const rights = useRights()
  return (
    <Page
      title="Alerts"
      about="An alert opens when a minion needs a look, and resolves by itself when the cause is gone."
      actions={tab === 'rules' && rights.owner && <EditRule />}
    >
      <Tabs
        tabs={{
          Alerts: '/alerts',
          Mutes: '/alerts/mutes',
          'Package rules': '/alerts/rules',
          'Advisory feeds': '/alerts/feeds',
          ...(rights.owner && { Mail: '/alerts/mail' }),
        }}
      />
      {TABS.get(tab ?? '') ?? <Filtered />}
    </Page>
  )
}

function Filtered() {
  const [status] = useFilter<(typeof STATUSES)[number]>('status')
  const [kind] = useFilter<Alert['kind']>('kind')
  const [category] = useFilter('category')
  const list = useList('GET /v1/alerts', { query: { status, kind, category } }, { keep: true })
  const fixable = (list.isPlaceholderData ? [] : (list.data ?? [])).filter(isFixable)
  const categories = plainChoices(useCategoryNames())
  return (
    <>
      <div className="row">
        <Filter name="status" label="Status" choices={[['', 'Unresolved'], ...plainChoices(STATUSES)]} />
        <Filter name="kind" label="Kind" choices={[['', 'Any kind'], ...Object.entries(KINDS)]} />
        <Filter name="category" label="Category" choices={[['', 'Any category'], ...categories]} />
        {fixable.length > 1 && <Fix alerts={fixable} look="last" />}
      </div>
      <Card>
        <List
          list={list}
          {...alertTable(useRights().run)}
          empty={
            <Empty icon={BellOff} title={status || kind || category ? 'No alert matches' : 'No unresolved alerts'}>
              Mail or a webhook tells you of the next one.
            </Empty>
          }
        />
      </Card>
    </>
  )
}

/** On a minion's own page, `named` is false. */
export const alertTable = (mayAct: boolean, named = true) => ({
  id: ({ id }: Alert) => id,
  columns: {
    alert: (alert: Alert) => (
      <>
        <Link className="name" to={alertPath(alert)}>
          {KINDS[alert.kind]}
        </Link>{' '}
        <Badge status={alert.severity} />
        <small>
          <Message text={capitalised(alert.resolution ?? alert.summary)} />
        </small>
      </>
    ),
    ...(named && {
      minion: ({ minion, contact }: Alert) => (
        <div className="whole">
          {isAutomation(minion) ? minion : <MinionLink id={minion} />}
          <small>{contact}</small>
        </div>
      ),
    }),
    status: ({ status, handledBy, snoozedUntil, resolvedAt, openedAt }: Alert) => (
      <div className="whole">
        <Badge status={status} />
        <small>
          {snoozedUntil ? 'ends ' : resolvedAt ? '' : 'opened '}
          <When time={snoozedUntil ?? resolvedAt ?? openedAt} />
        </small>
        {handledBy && !resolvedAt && <small>by {handledBy}</small>}
      </div>
    ),
  },
  actions:
    mayAct &&
    ((alert: Alert) => (
      <>
        {/* A silenced alert can still be fixed by name. */}
        {alert.status !== 'resolved' && Boolean(alert.detail.fixable) && <Fix alerts={[alert]} />}
        <Handle {...alert} />
      </>
    )),
})
