import { useMutation } from '@tanstack/react-query'
import { useApi, useLoad } from '../api.ts'
import logo from '../logo.svg'
import { Field } from '../ui/fields.tsx'
import { submitted } from '../ui/form.ts'
import { Loaded, Problem } from '../ui/states.tsx'
import { clientFor, dismissNotice, enter } from './credential.ts'
import { useHeld } from './held.ts'
import { acceptLink, visitProvider } from './sign-in.ts'

/** Some mail scanners run a link's page, and a stranger's link must sign nobody in unasked. So it takes a click. */
export function AcceptLink({ code }: { code: string }) {
  const query = useLoad(['link', code], (client) => client.call('POST /v1/sign-in/preview', { body: { code } }), {
    fixed: true,
  })
  const accept = useMutation({ mutationFn: acceptLink })
  return (
    <main className="login">
      <title>Sign in · Mother</title>
      <div className="card padded stack">
        <img src={logo} alt="" width={44} height={44} />
        <h1>{query.data?.tenant ? `Sign in to ${query.data.tenant}` : 'Sign in to Mother'}</h1>
        <Loaded query={query}>
          {({ address }) => (
            <>
              <p>
                This link is for <strong>{address}</strong>. It works once.
              </p>
              <Problem error={accept.error} />
              <button
                type="button"
                className="button primary"
                disabled={accept.isPending}
                onClick={() => accept.mutate(code)}
              >
                Sign in
              </button>
            </>
          )}
        </Loaded>
        <button type="button" className="button" onClick={dismissNotice}>
          Not now
        </button>
      </div>
    </main>
  )
}

export function HeldTenants() {
  return useHeld().map(({ tenant, address, key }) => (
    <button key={tenant} type="button" className="button" title={address} onClick={() => enter(key)}>
      Go on in {tenant}
    </button>
  ))
}

export function MailForm() {
  const mail = useApi('GET /v1/sign-in', {}, { fixed: true }).data?.mail
  const ask = useMutation({
    mutationFn: (address: string) => clientFor().call('POST /v1/sign-in/mail', { body: { address } }),
  })
  if (mail === false) return <p className="muted">This Mother sends no mail. An admin can make a member a link.</p>
  return (
    mail && (
      <form className="stack" onSubmit={submitted((form) => ask.mutate(form.text('address') ?? ''))}>
        <Field
          label="Your address"
          name="address"
          type="email"
          autoComplete="email"
          placeholder="you@example.com"
          required
        />
        <Problem error={ask.error} />
        {ask.isSuccess && (
          <p role="status">If {ask.variables} is a member who has signed in before, a link is on its way.</p>
        )}
        <button type="submit" className="button" disabled={ask.isPending}>
          Mail me a link
        </button>
      </form>
    )
  )
}

export function ProviderForm() {
  const visit = useMutation({ mutationFn: visitProvider })
  return (
    <form className="stack" onSubmit={submitted((form) => visit.mutate(form.text('tenant')?.toLowerCase() ?? ''))}>
      <Field label="Tenant" name="tenant" required hint="Your team's name in Mother, as in your invitation." />
      <Problem error={visit.error} />
      <button type="submit" className="button" disabled={visit.isPending}>
        Use its single sign-on
      </button>
    </form>
  )
}
