import { Mail as MailIcon } from 'lucide-react'
import { type ItemOf, useApi, useList } from '../../api.ts'
import { Action } from '../../ui/dialog.tsx'
import { Card } from '../../ui/page.tsx'
import { Empty } from '../../ui/states.tsx'
import { Badge, type Tone } from '../../ui/status.tsx'
import { List } from '../../ui/table.tsx'
import { capitalised, When } from '../../ui/text.tsx'

type Recipient = ItemOf<'GET /v1/mail/addresses'>

const TONES: Record<Recipient['status'], Tone> = {
  new: 'info',
  asked: 'warn',
  confirmed: 'good',
  unsubscribed: 'plain',
  bounced: 'bad',
  complained: 'bad',
}

function Deliveries({ deliveries }: Recipient) {
  const [last] = deliveries
  if (!last) return null
  return (
    <details>
      <summary>
        {capitalised(last.status)} <When time={last.at} />
      </summary>
      {deliveries.map(({ at, subject, status, error }) => (
        <small key={at}>
          <When time={at} />: {subject} ({error ?? status})
        </small>
      ))}
    </details>
  )
}

export function Mail() {
  const isOff = useApi('GET /v1/mail', {}).data?.on === false
  return (
    <Card>
      {isOff && <p role="status">This Mother sends no mail. Its operator can turn that on with --mail-from.</p>}
      <List
        list={useList('GET /v1/mail/addresses', {})}
        id={({ address }) => address}
        columns={{
          address: ({ address }) => address,
          status: ({ status, since, problem }) => (
            <>
              <Badge status={status} tone={TONES[status]} />
              <small>{problem ? capitalised(problem) : <When time={since} />}</small>
            </>
          ),
          deliveries: (recipient) => <Deliveries {...recipient} />,
        }}
        actions={({ address, status }) =>
          status === 'asked' && (
            <Action
              label="Ask again"
              title={`Ask ${address} again?`}
              perform={(client) => client.call('POST /v1/mail/addresses/{address}/ask', { params: { address } })}
              done={() => `${address} will be asked again`}
            >
              <p>It is sent the same question, at most once a day, and is told nothing until it confirms.</p>
            </Action>
          )
        }
        empty={
          <Empty icon={MailIcon} title="No addresses">
            A minion's contact, and a member who wants alerts, is asked once to confirm and is then listed here.
          </Empty>
        }
      />
    </Card>
  )
}
