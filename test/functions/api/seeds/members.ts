import { providerKey } from '../../../../shared/access/members/member.ts'

export default async function seed({ mother, victim, SECRET }) {
  const body = { address: `${SECRET}@example.com`, role: 'run', categories: ['production'] }
  const member = await victim.api.call('POST /v1/members', { body })
  // Setting one would ask its issuer.
  const provider = { issuer: `https://issuer.example/${SECRET}`, clientId: 'mother', clientSecret: 'markerclient9f' }
  const made = { id: 'aaaaaaaaaaaa', createdAt: mother.now(), createdBy: 'admin', makers: [] }
  await mother.deps.table.put({ ...providerKey(victim.id), ...provider, ...made })
  return {
    params: { members: member.id },
    bodies: {
      'POST /v1/members': { address: 'new@example.com', role: 'read', categories: ['production'] },
      'PUT /v1/provider': { ...provider, issuer: mother.url },
    },
  }
}
