import { simpleParser } from 'mailparser'
import { afterAll, expect, it } from 'vitest'
import { addressesIn } from '../../../shared/alert-mail/contact.ts'
import { inParallel } from '../../../shared/batches.ts'
import { randomId } from '../../../shared/hash.ts'
import { chargeMail } from '../../../shared/mail/rates.ts'
import { mailNow } from '../../../shared/mail/send.ts'
import { inert } from '../../../shared/mail/text.ts'
import { feedbackOf } from '../../../shared/platform/aws/mail-events.ts'
import { DAY, HOUR } from '../../../shared/time.ts'
import { fakeMail } from '../../support/mail.ts'
import { refusal, startMother } from '../../support/mother.ts'

const mail = fakeMail()
const mother = await startMother({ mail })
afterAll(() => mother.stop())

it.each([
  ['Ada@Example.com', ['ada@example.com']],
  ['"Lovelace, Ada" <ada@example.com>', ['ada@example.com']],
  ['ada@example.com; bob@example.org (weekends), ada@example.com.', ['ada@example.com', 'bob@example.org']],
  ["mailto:o'neil+web@example.com", ["o'neil+web@example.com"]],
  ['Ada, +44 20 7946 0000', []],
  ['@ada in chat, or root@web1', []],
  ['josé@example.com', []],
  ['git@github.com:acme/site https://ada@example.com/', []],
  ['ada%evil.example@example.com', []],
])('finds the addresses in the contact %s', (contact, addresses) => expect(addressesIn(contact)).toEqual(addresses))

it.each([
  'https://evil.example/login',
  'see www.evil.com',
  'web1.evil.com',
  'write to boss@evil.com',
  'http://192.0.2.1/x',
  '//evil.com/x',
  '/var/www/https://evil.com',
  'пример.рф',
])('leaves a mail reader no link to make of %s', async (text) => {
  const asHtml = async (body) => (await simpleParser(`Content-Type: text/plain; charset=utf-8\n\n${body}`)).textAsHtml
  expect(await asHtml(inert(text))).not.toContain('<a ')
  expect(inert(text).replace(/[\u200a\u200b]/g, '')).toBe(text)
  expect(await asHtml('www.evil.com')).toContain('<a ')
})

it('keeps text to one line in one direction, and leaves paths and versions to be copied', () => {
  expect(inert('a\r\nBcc\u2028b\u202ec')).toBe('a  Bcc bc')
  expect(inert('x'.repeat(500))).toHaveLength(300)
  expect(inert('rails 1:4.2.0 in /var/www/shop.example.com/Gemfile.lock')).not.toContain('\u200b')
})

it.each([
  [{ bounce: { bounceType: 'Permanent' } }, 'bounced'],
  [{ bounce: { bounceType: 'Transient' } }, undefined],
  [{ complaint: {} }, 'complained'],
  [{ complaint: { complaintFeedbackType: 'not-spam' } }, undefined],
])("reads SES's event %j", (event, reason) => {
  const found = feedbackOf({ mail: { destination: ['Ada@example.com'] }, ...event })
  expect(found).toEqual(reason ? [{ address: 'ada@example.com', reason }] : [])
})

it('sends ten links an hour to one mailbox, however it is tagged', async () => {
  await mother.advance(HOUR - (mother.now() % HOUR))
  const send = (tag) => mailNow(mother.deps, { to: `ada+${tag}@example.com`, subject: 'A link', text: 'Hello' })
  for (let tag = 0; tag < 10; tag++) await send(tag)
  await refusal(send(10), 429, 'mail_rate')
  expect(mail.sent).toHaveLength(10)
  await mother.advance(HOUR)
  await send(10)
})

it.each([
  [5, 'questions', 'to one mailbox, from all tenants', (at) => [`ada+${at}@example.com`, randomId()]],
  [200, 'invitations', 'from one tenant', (at) => [`person${at}@example.com`, 'a'.repeat(12)]],
  [2000, 'alerts', 'from one tenant', () => ['ada@example.com', 'a'.repeat(12)]],
])('allows %i %s a day %s', async (limit, kind, _, partiesOf) => {
  await mother.advance(DAY - (mother.now() % DAY))
  const charge = (at) => chargeMail(mother.deps, kind, ...partiesOf(at))
  await inParallel([...Array(limit).keys()], charge)
  await refusal(charge(limit), 429, 'mail_rate')
  await mother.advance(DAY)
  await charge(limit)
})

it('sends no link to an address that has bounced, and none while mail is off', async () => {
  const message = { to: 'gone@example.com', subject: 'A link', text: 'Hello' }
  mail.outcome = () => ({ status: 'bounced', error: 'no such mailbox' })
  await refusal(mailNow(mother.deps, message), 409, 'mail_suppressed')
  mail.outcome = () => ({ status: 'sent' })
  await refusal(mailNow(mother.deps, message), 409, 'mail_suppressed')
  await refusal(mailNow({ ...mother.deps, mail: undefined }, message), 409, 'mail_off')
})
