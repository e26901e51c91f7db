import { expect, it } from 'vitest'
import { randomId } from '../../../shared/hash.ts'
import { fleetReader } from '../../../shared/inventory/fleet-data.ts'
import { parseTarget } from '../../../shared/targeting/parse.ts'

/** A tenant whose table makes up each minion's grains from its record, and counts how many it has read. */
function fleet(size: number, grainsOf, settings = {}) {
  const tenant = { id: randomId(), name: 'acme' }
  const minions = Array.from({ length: size }, (_, at) => ({ id: `${at}`, labels: {}, grainsHash: `first ${at}` }))
  const counted = { reads: 0 }
  const getMany = async (keys) => {
    counted.reads += keys.length
    return keys.map(({ sk }) => ({ hash: minions[sk].grainsHash, grains: grainsOf(minions[sk]) }))
  }
  const read = async (name: string) => {
    const expression = parseTarget({ tgt: `${name}:x`, tgtType: 'grain' }, new Map())
    const dicts = await fleetReader({ table: { getMany }, settings }, tenant, [expression])('grain', minions)
    return dicts.map((dict) => dict.get(name))
  }
  return { minions, counted, read }
}

it('reads the grains of 100,000 minions once, and then only those that have changed', async () => {
  const filler = 'x'.repeat(2500)
  const { minions, counted, read } = fleet(100_000, ({ grainsHash }) => ({ filler, uuid: grainsHash }))
  await read('uuid')
  minions[7].grainsHash = 'second'

  const values = await read('uuid')

  expect(counted.reads).toBe(100_001)
  expect(values.join()).toBe(minions.map(({ grainsHash }) => grainsHash).join())
})

it.each([
  [undefined, 3],
  [true, 6],
])('where rereadsGrains is %s, reads three minions for two grains %i times', async (rereadsGrains, reads) => {
  const { counted, read } = fleet(3, ({ id }) => ({ os: 'Debian', host: id }), { rereadsGrains })
  await read('os')

  expect([await read('host'), await read('host')]).toEqual(Array(2).fill(['0', '1', '2']))
  expect(counted.reads).toBe(reads)
})

it("holds one excerpt of a minion's grains, the latest", async () => {
  const { minions, counted, read } = fleet(1, ({ grainsHash }) => ({ uuid: grainsHash }), { rereadsGrains: true })

  for (const hash of ['a', 'b', 'b', 'a']) {
    minions[0].grainsHash = hash
    expect(await read('uuid')).toEqual([hash])
  }

  expect(counted.reads).toBe(3)
})

it('keeps apart tenants, and the assigned grains of minions that report the same', async () => {
  const [one, other] = ['Debian', 'Rocky'].map((os) => fleet(2, () => ({ os })))

  expect([await one.read('os'), await other.read('os'), await one.read('id')]).toEqual([
    ['Debian', 'Debian'],
    ['Rocky', 'Rocky'],
    ['0', '1'],
  ])
})

it('refuses a grain that was left out, from the cache too', async () => {
  const { read } = fleet(1, () => ({ mother_omitted_grains: ['large'] }))

  for (const _ of [1, 2]) await expect(read('large')).rejects.toMatchObject({ code: 'grains_too_large' })
})
