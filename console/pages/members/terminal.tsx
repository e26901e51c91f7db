import { useSearchParams } from 'react-router'
import { useChange } from '../../api.ts'
import { enter } from '../../session/credential.ts'
import { useHeld } from '../../session/held.ts'
import { useMe } from '../../session/rights.ts'
import { Copyable } from '../../ui/copy.tsx'
import { Card, Page } from '../../ui/page.tsx'
import { Problem } from '../../ui/states.tsx'

/** The person carries the code to the terminal themself, so a link from a stranger gains that stranger nothing. */
export function Terminal() {
  const { tenant, member } = useMe()
  const challenge = useSearchParams()[0].get('challenge') ?? ''
  const make = useChange((client, _: null) => client.call('POST /v1/login-codes', { body: { challenge } }))
  const others = useHeld().filter((held) => !member || held.tenant !== tenant)
  return (
    <Page title="Log in a terminal">
      <Card>
        <div className="padded stack">
          {member ? (
            <p>
              The code lets a terminal act as <strong>{member.address}</strong> in <strong>{tenant}</strong>. Paste it
              only into a <code>mother login</code> that you started yourself. Whoever asks you for it wants your
              access.
            </p>
          ) : (
            <p>This browser is logged in with an API key. Give that to the terminal, or log in here as a member.</p>
          )}
          <Problem error={make.error} />
          {make.data ? (
            <Copyable text={make.data.code} />
          ) : (
            <div className="row">
              {member && (
                <button type="button" className="button primary" onClick={() => make.mutate(null)}>
                  Show the code
                </button>
              )}
              {others.map((held) => (
                <button key={held.tenant} type="button" className="button" onClick={() => enter(held.key)}>
                  Use {held.tenant}
                </button>
              ))}
            </div>
          )}
        </div>
      </Card>
    </Page>
  )
}
