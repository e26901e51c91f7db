import { useApi, useChange } from '../../api.ts'
import { ProviderForm } from '../../session/member-login.tsx'
import { useMe } from '../../session/rights.ts'
import { Check } from '../../ui/fields.tsx'
import { Card, Facts, Page } from '../../ui/page.tsx'
import { Problem } from '../../ui/states.tsx'
import { chips, When } from '../../ui/text.tsx'

export function Account() {
  const { tenant, member, role, categories, expiresAt } = useMe()
  const mail = useApi('GET /v1/sign-in', {}, { fixed: true }).data?.mail
  const change = useChange((client, alerts: boolean) => client.call('PATCH /v1/me', { body: { alerts } }))
  return (
    <Page title="Your account" about={`${member?.address} in ${tenant}`}>
      <Card>
        <Facts
          facts={{
            Role: role,
            Categories: categories ? chips(categories) : 'all',
            'Login ends': <When time={member?.loginEndsAt ?? null} />,
            ...(expiresAt && { 'Membership ends': <When time={expiresAt} /> }),
          }}
        />
      </Card>
      <Card title="Mail">
        <div className="padded stack">
          <Check
            label="Mail me this tenant's alerts and weekly digest"
            hint={mail === false ? 'This Mother sends no mail.' : 'The first mail asks you to confirm.'}
            checked={member?.alerts ?? false}
            disabled={change.isPending || !mail}
            onChange={({ target }) => change.mutate(target.checked)}
          />
          <Problem error={change.error} />
        </div>
      </Card>
      <Card title="Add another tenant to this browser">
        <div className="padded stack">
          <p>Open its invitation here, or use its provider.</p>
          <ProviderForm />
        </div>
      </Card>
    </Page>
  )
}
