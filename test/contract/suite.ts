import { afterAll, afterEach, beforeAll } from 'vitest'
import { blobsContract } from './blobs.ts'
import { brokerContract, identitiesContract } from './devices.ts'
import { mailContract } from './mail.ts'
import { queueContract } from './queue.ts'
import { tableContract } from './table.ts'

/** Holds one side to every port's contract. Gives the side, which is filled in before the first test. */
export function portContracts(open) {
  const side = {}
  beforeAll(async () => {
    Object.assign(side, await open())
  })
  afterEach(() => {
    side.clock.ahead = 0
  })
  afterAll(() => side.close?.())

  for (const contract of [
    tableContract,
    blobsContract,
    queueContract,
    identitiesContract,
    brokerContract,
    mailContract,
  ]) {
    contract(side)
  }
  return side
}
