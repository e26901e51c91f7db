import { expect, it } from 'vitest'
import { alertMail } from '../../../shared/alert-mail/compose.ts'
import { KINDS } from '../../../shared/alerts/kinds.ts'

const envelope = {
  to: 'ada@example.com',
  tenant: 'acme',
  serviceUrl: 'https://m.test',
  unsubscribeUrl: 'https://m.test/u',
}
const told = (alert) => ({
  alert: { id: 'a'.repeat(16), minion: 'web1', severity: 'high', summary: 'it broke', detail: {}, ...alert },
  change: 'opened',
  added: [],
})
const mailOf = (...alerts) => alertMail(envelope, { kind: 'alerts', told: alerts.map(told) })

it.each(KINDS)('says of %s what is wrong, where, what to do and where to read on', (kind) => {
  const minion = /^(schedule|reactor)\./.test(kind) ? `${kind.split('.')[0]}:web1` : 'web1'
  const { subject, text } = mailOf({ kind, minion })

  expect(text).toMatch(
    /^.*web1 \w.* \(high\)\n\n {2}It broke\.\n\n {2}What to do: \w.+\n\n {2}Details: https:\/\/m\.test\/console\/\w/,
  )
  expect(subject).toMatch(/^\[acme] A (server|gateway|schedule|reactor) \w/)
  expect(subject).not.toContain('web1')
  // What is copied from a remedy must work.
  expect(text).not.toMatch(/What to do.*\u200b/)
})

it("leaves a command fit to be copied, though not a site's folder that poses as one", () => {
  const application = { path: '/srv/x`https://evil.com`\nUnsubscribe: here', ecosystem: 'npm' }
  const command = '`npm update lodash.merge @babel/core`'
  const findings = [
    { source: 'lodash.merge', installed: '1', severity: 'high', fixed: '2', advisories: [], application },
  ]
  const applications = [{ ...application, remedy: `Run ${command}.` }]

  const { text } = mailOf({ kind: 'minion.vulnerable', detail: { packages: 1, findings, applications } })

  expect(text).toContain(command)
  expect(text).not.toMatch(/evil\.com|^Unsubscribe: here/m)
})

it('counts the alerts that it has no room to name', () => {
  const { subject, text } = mailOf(
    ...Array.from({ length: 1000 }, (_, at) => ({ kind: 'minion.stale', minion: `web${at}` })),
  )

  expect(subject).toBe('[acme] 1000 alerts about your servers')
  expect(text.match(/web\d+ has stopped/g)).toHaveLength(210)
  expect(text).toContain('- and 790 more')
})
