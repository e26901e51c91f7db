import { newRecipient } from '../../../../shared/alert-mail/recipient.ts'

export default async function seed({ mother, victim, minion, SECRET }) {
  const address = 'owner@example.com'
  await victim.api.call('PATCH /v1/minions/{id}', { params: { id: minion.id }, body: { contact: address } })
  // Mail is off in these suites, so the address is stored as if it had been asked long ago.
  const asked = { status: 'asked', since: 0, problem: SECRET, due: undefined }
  await mother.deps.table.put({ ...newRecipient(mother.deps, victim.id, address, minion.id), ...asked })
  return { params: { addresses: address, blocks: address } }
}
