import { useApi } from '../../api.ts'
import { Copyable } from '../../ui/copy.tsx'
import { Action } from '../../ui/dialog.tsx'
import { Field } from '../../ui/fields.tsx'
import { Card, Facts } from '../../ui/page.tsx'
import { Empty, Loaded } from '../../ui/states.tsx'

export function Provider() {
  const query = useApi('GET /v1/provider', {})
  const { provider, redirectUrl } = query.data ?? {}
  const actions = redirectUrl && (
    <div className="row">
      <Action
        label="Set provider"
        title="Set the OpenID Connect provider"
        verb="Save"
        perform={(client, form) =>
          client.call('PUT /v1/provider', {
            body: {
              issuer: form.required('issuer'),
              clientId: form.required('clientId'),
              clientSecret: form.required('clientSecret'),
            },
          })
        }
        done={() => 'Saved the provider'}
      >
        <p>Register a web application there, with this redirect URL:</p>
        <Copyable text={redirectUrl} />
        <Field label="Issuer" name="issuer" type="url" required defaultValue={provider?.issuer} />
        <Field label="Client id" name="clientId" required defaultValue={provider?.clientId} />
        <Field label="Client secret" name="clientSecret" type="password" required hint="It is never shown again." />
      </Action>
      {provider && (
        <Action
          label="Delete provider"
          title={`Delete the provider ${provider.issuer}?`}
          danger
          perform={(client) => client.call('DELETE /v1/provider')}
          done={() => 'Deleted the provider'}
        >
          <p>The logins that it gave end at once. Members stay.</p>
        </Action>
      )}
    </div>
  )
  return (
    <Card title="Single sign-on" aside={actions}>
      <Loaded query={query}>
        {() =>
          provider ? (
            <Facts facts={{ Issuer: provider.issuer, 'Client id': provider.clientId, 'Set by': provider.createdBy }} />
          ) : (
            <Empty title="No provider">With one, members can sign in with their company account.</Empty>
          )
        }
      </Loaded>
    </Card>
  )
}
