import { MutationCache, QueryCache, QueryClient, QueryClientProvider } from '@tanstack/react-query'
import { useEffect, useState } from 'react'
import { BrowserRouter } from 'react-router'
import { ApiError } from '../functions/api/client.ts'
import { ClientContext, useApi } from './api.ts'
import { OPERATOR_SECTIONS, sectionsFor } from './sections.tsx'
import { clientFor, forget, logOut, type Session, useSession } from './session/credential.ts'
import { addHeld } from './session/held.ts'
import { LinkRefused, Login } from './session/login.tsx'
import { AcceptLink } from './session/member-login.tsx'
import { MeContext, rightsOf } from './session/rights.ts'
import { Shell } from './shell.tsx'
import { Loaded } from './ui/states.tsx'

const ABOUT_SIGN_IN = ['link_invalid', 'not_a_member']

export function App() {
  const { key, ...rest } = useSession()
  // Another credential starts afresh: no form, answer or request of one tenant's outlives it.
  return (
    <BrowserRouter key={key} basename="/console">
      <Connected credential={key} {...rest} />
    </BrowserRouter>
  )
}

function queriesFor(credential: string | undefined): QueryClient {
  const onError = (error: Error): void => {
    // A refused link says nothing of the login in hand.
    if (credential && error instanceof ApiError && error.status === 401 && !ABOUT_SIGN_IN.includes(error.code))
      forget(credential, 'Your login has ended, or its key was revoked. Log in again.')
  }
  return new QueryClient({
    queryCache: new QueryCache({ onError }),
    mutationCache: new MutationCache({ onError }),
    // The client retries by itself. A laptop with no network can still reach a service on loopback.
    defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
  })
}

function Connected({ credential, operator, notice, link }: Omit<Session, 'key'> & { credential: string | undefined }) {
  const [client] = useState(() => clientFor(credential))
  const [queries] = useState(() => queriesFor(credential))
  return (
    <QueryClientProvider client={queries}>
      <ClientContext value={client}>
        {link ? (
          <AcceptLink key={link} code={link} />
        ) : !credential ? (
          <Login notice={notice} />
        ) : notice ? (
          <LinkRefused notice={notice} operator={operator} />
        ) : operator ? (
          <Shell sections={OPERATOR_SECTIONS} tenant="All tenants" who="operator" />
        ) : (
          <Tenant credential={credential} />
        )}
      </ClientContext>
    </QueryClientProvider>
  )
}

function Tenant({ credential }: { credential: string }) {
  const query = useApi('GET /v1/me', {})
  const me = query.data
  const { tenant, member: { address, loginEndsAt: expiresAt } = {} } = me ?? {}
  useEffect(() => {
    if (tenant && address && expiresAt) addHeld({ tenant, address, key: credential, expiresAt })
  }, [tenant, address, expiresAt, credential])
  if (me) {
    return (
      <MeContext value={me}>
        <Shell
          sections={sectionsFor(rightsOf(me))}
          tenant={me.tenant}
          who={`${address ?? me.key.name} · ${me.role} role`}
        />
      </MeContext>
    )
  }
  return (
    <main className="login">
      <div className="stack">
        <Loaded query={query}>{() => null}</Loaded>
        {query.isError && (
          <button type="button" className="button" onClick={logOut}>
            Log out
          </button>
        )}
      </div>
    </main>
  )
}
