import { expect, it } from 'vitest'
import { stash, unstash } from '../../../shared/jobs/stash.ts'

const TENANT = 'aaaaaaaaaaaa'

it("keeps a job's order while it is read, and not those of all the jobs before it", async () => {
  const stored = new Map()
  const reads = []
  const get = async (key) => reads.push(key) && stored.get(key)
  const deps = { blobs: { put: async (key, bytes) => stored.set(key, bytes), get } }
  const orders = await Promise.all(Array.from({ length: 300 }, (_, at) => stash(deps, TENANT, at, 0)))

  for (const [at, order] of orders.entries()) {
    expect([await unstash(deps, TENANT, order), await unstash(deps, TENANT, orders[0])]).toEqual([at, 0])
  }
  expect(reads).toHaveLength(300)

  expect(await unstash(deps, TENANT, orders[1])).toBe(1)
  expect(reads).toHaveLength(301)
})
