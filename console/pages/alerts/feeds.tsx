import { useList } from '../../api.ts'
import { Card } from '../../ui/page.tsx'
import { Empty, Message } from '../../ui/states.tsx'
import { Badge } from '../../ui/status.tsx'
import { List } from '../../ui/table.tsx'
import { number, When } from '../../ui/text.tsx'

const WHY: Record<string, string> = {
  off: 'The service was started without an advisory feed.',
  unused: 'It is imported when a minion needs it.',
}

export function Feeds() {
  return (
    <Card>
      <List
        list={useList('GET /v1/advisory-feeds', {})}
        id={({ distribution }) => distribution}
        columns={{
          feed: ({ distribution }) => <strong>{distribution}</strong>,
          status: ({ status, error }) => (
            <>
              <Badge status={status} />
              <small>{error ? <Message text={error} /> : WHY[status]}</small>
            </>
          ),
          advisories: ({ records, unreadable }) => (
            <>
              {number(records)}
              {unreadable > 0 && <small>{number(unreadable)} left out as malformed</small>}
            </>
          ),
          checked: ({ checkedAt }) => <When time={checkedAt} />,
        }}
        empty={<Empty title="No feeds" />}
      />
    </Card>
  )
}
