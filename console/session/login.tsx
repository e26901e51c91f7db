import { useMutation } from '@tanstack/react-query'
import { useApi } from '../api.ts'
import logo from '../logo.svg'
import { Field } from '../ui/fields.tsx'
import { submitted } from '../ui/form.ts'
import { Problem } from '../ui/states.tsx'
import { dismissNotice, logIn, logOut } from './credential.ts'
import { HeldTenants, MailForm, ProviderForm } from './member-login.tsx'

export function Login({ notice }: { notice: string | undefined }) {
  const attempt = useMutation({ mutationFn: logIn })
  return (
    <main className="login">
      <title>Log in · Mother</title>
      <div className="card padded stack">
        <img src={logo} alt="" width={44} height={44} />
        <h1>Log in to Mother</h1>
        <Problem error={attempt.error ?? notice} />
        <HeldTenants />
        <form className="stack" onSubmit={submitted((form) => attempt.mutate(form.text('key') ?? ''))}>
          <Field label="API key" name="key" type="password" required autoFocus placeholder="mother_key_…" />
          <button type="submit" className="button primary" disabled={attempt.isPending}>
            Log in
          </button>
          <p className="muted">
            Or run <code>mother console</code> for a link that logs you in. The operator key opens the list of tenants.
          </p>
        </form>
        <h2>Or as a member</h2>
        <MailForm />
        <ProviderForm />
      </div>
    </main>
  )
}

/** The link may have been for another tenant than the one that is logged in, so that one is not shown unasked. */
export function LinkRefused({ notice, operator }: { notice: string; operator: boolean }) {
  const tenant = useApi('GET /v1/me', {}, { enabled: !operator }).data?.tenant
  const who = operator ? 'as the operator' : tenant ? `in ${tenant}` : 'with the earlier login'
  return (
    <main className="login">
      <title>Log in · Mother</title>
      <div className="card padded stack">
        <img src={logo} alt="" width={44} height={44} />
        <h1>The link did not log you in</h1>
        <Problem error={notice} />
        <p>You are still logged in from before.</p>
        <button type="button" className="button primary" onClick={dismissNotice}>
          Go on {who}
        </button>
        <button type="button" className="button" onClick={logOut}>
          Log out
        </button>
      </div>
    </main>
  )
}
