import { vi } from 'vitest'

export default async function seed({ victim, minion, SECRET }) {
  const { api } = victim
  await api.call('PUT /v1/alert-rules/{name}', {
    params: { name: 'old' },
    body: { package: 'wordpress', below: '6.5' },
  })
  const version = `6.1-${SECRET}`
  const packages = [{ name: 'wordpress', version, source: 'wordpress', sourceVersion: version }]
  await minion.call('PUT', 'packages', { packages })
  await minion.call('PUT', 'checks', { checks: [{ name: SECRET, kind: 'unit', status: 'passing', reason: null }] })
  const alerts = await vi.waitUntil(
    async () => (await api.all('GET /v1/alerts', { query: { kind: 'minion.vulnerable' } }))[0]?.id,
    { timeout: 30_000, interval: 200 },
  )
  const { job } = await api.call('POST /v1/fixes', { body: { alerts: [alerts] } })
  await api.call('POST /v1/jobs/{jid}/cancel', { params: { jid: job.jid }, body: {} })

  // Disabled, so that nothing is ever sent.
  const hook = await api.call('POST /v1/webhooks', {
    body: { url: 'https://hooks.example.com/', events: ['key.denied'] },
  })
  await api.call('PATCH /v1/webhooks/{id}', { params: { id: hook.id }, body: { enabled: false } })
  return {
    params: {
      alerts,
      mutes: 'minion.vulnerable',
      'alert-rules': 'old',
      fixes: job.jid,
      webhooks: hook.id,
      deliveries: `msg_${'0'.repeat(30)}`,
    },
    // The address guard refuses this one, so no other tenant gets a webhook that would call out.
    bodies: { 'POST /v1/fixes': { alerts: [alerts] }, 'POST /v1/webhooks': { url: 'https://localhost/' } },
  }
}
