import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createClient } from '../../functions/api/client.ts'
import { SLICE } from '../../shared/jobs/dispatch.ts'
import { fakeGateway } from '../support/fake-gateway.ts'
import { FakeMinion } from '../support/fake-minion.ts'
import { pemOf } from './gateways.ts'

/** Sends a wide job in a tenant of its own. Gives the ticket that one minion was rung with, and has not yet used. */
export async function ringWithTicket({ url, operatorKey }) {
  const { key } = await createClient({ url, key: operatorKey }).call('POST /v1/tenants', { body: { name: 'wide' } })
  const api = createClient({ url, key })
  const token = async (body = {}) => (await api.call('POST /v1/tokens', { body })).token
  const gateway = await fakeGateway({ url }, { token }, 'dc')
  await gateway.report(Array.from({ length: SLICE }, (_, at) => `m${at}`))
  const minion = await FakeMinion.create({ url, id: 'wide1' })
  const enrolment = await minion.enrol(await token())
  try {
    const socket = await minion.connect()
    await minion.sync({ features: ['tickets'] })
    const rung = once(socket, 'message')
    const { jid } = await api.call('POST /v1/jobs', { body: { tgt: '*', fun: 'test.ping' } })
    const { ticket } = JSON.parse((await rung)[1])
    assert(ticket, 'the ring of a wide job had no ticket')
    return { enrolment, key: pemOf(minion), jid, ticket }
  } finally {
    await minion.disconnect()
  }
}
