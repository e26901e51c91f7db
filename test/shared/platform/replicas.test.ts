import fc from 'fast-check'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { categoryKey, categoryOfCaller } from '../../../shared/categories/categories.ts'
import { seenKey } from '../../../shared/minions/minion.ts'
import { DynamoStore } from '../../../shared/platform/aws/table.ts'
import { getDense } from '../../../shared/platform/dense-reads.ts'
import { allShards } from '../../../shared/platform/layout.ts'
import { Table } from '../../../shared/platform/table.ts'
import { clientOf, MemoryDynamo } from '../../support/aws/memory-dynamo.ts'
import { type Mother, refusal, startMother } from '../../support/mother.ts'

let mother: Mother
beforeAll(async () => {
  mother = await startMother()
})
afterAll(() => mother.stop())

const replicas = (tenant: string) => mother.deps.table.all(allShards(tenant, 'replicas'))
const suspend = (name: string, suspended: boolean) =>
  mother.operator.call('PATCH /v1/tenants/{name}', { params: { name }, body: { suspended } })

describe('replicas', () => {
  it.each(['this release', 'an earlier release'])('hold a suspension at once, for a tenant of %s', async (madeBy) => {
    const tenant = await mother.tenant()
    const minions = await Promise.all(['a', 'b', 'c', 'd'].map((id) => tenant.enrol(id)))
    if (madeBy === 'an earlier release') await mother.deps.table.deleteMany(await replicas(tenant.id))
    await Promise.all(minions.map((minion) => minion.sync()))
    expect((await replicas(tenant.id)).filter(({ sk }) => sk.startsWith('tenant'))).toHaveLength(8)

    await suspend(tenant.name, true)
    for (const minion of minions) await refusal(minion.sync(), 403, 'tenant_suspended')
    await suspend(tenant.name, false)
    await Promise.all(minions.map((minion) => minion.sync()))
    await mother.operator.call('DELETE /v1/tenants/{name}', { params: { name: tenant.name } })
    for (const minion of minions) await refusal(minion.sync(), 401, 'key_unknown')
  })

  it("follow a category's creation, change and deletion, and a refused write changes none", async () => {
    const { caller } = await mother.tenant()
    const { table } = mother.deps
    const key = categoryKey(caller.tenant.id, 'lab')
    const read = async () => {
      const minions = [...'abcdefghijkl'].map((id) => ({ id, category: 'lab' }))
      const all = await Promise.all(minions.map((minion) => categoryOfCaller(mother.deps, { ...caller, minion })))
      return [...new Set(all.map(({ environments }) => environments.join()))]
    }
    expect(await read()).toEqual([''])
    const first = await table.create({ ...key, environments: ['one'] })
    expect(await read()).toEqual(['one'])
    await table.commit([{ replace: { ...first, environments: ['two'] } }])
    expect(await table.replace({ ...first, environments: ['stale'] })).toBeUndefined()
    expect(await read()).toEqual(['two'])
    await table.deleteMany([key])
    expect(await read()).toEqual([''])
  })
})

it('reads by range what a batch read gives', async () => {
  const id = fc.stringMatching(/^[ -"a-c.0]{1,3}$/)
  const property = fc.asyncProperty(
    fc.uniqueArray(id, { maxLength: 300, size: 'max' }),
    fc.array(id, { maxLength: 300, size: 'max' }),
    async (stored, wanted) => {
      const dynamo = new MemoryDynamo()
      const client = clientOf((operation, input) => dynamo.apply(operation, input))
      const table = new Table(new DynamoStore(client, 'mother'))
      const keyOf = (each: string) => seenKey('aaaaaaaaaaaa', each)
      await table.putMany(stored.map((each, at) => ({ ...keyOf(each), expiresAt: at % 7 ? undefined : 1 })))
      expect(await getDense(table, wanted.map(keyOf))).toEqual(await table.getMany(wanted.map(keyOf)))
    },
  )
  await fc.assert(property, { seed: 1, numRuns: 25 })
})
