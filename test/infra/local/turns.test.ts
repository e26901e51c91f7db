import { setTimeout as sleep } from 'node:timers/promises'
import { expect, it } from 'vitest'
import { Turns } from '../../../infra/local/turns.ts'

function flooded() {
  const clock = { now: 0 }
  const turns = new Turns(() => clock.now)
  const waits = Array.from({ length: 1000 }, () => turns.wait('loud'))
  return { clock, turns, waits }
}

const isHeld = (turn) => Promise.race([turn.then(() => false), sleep(20, true)])

it('never holds a tenant that is alone, or two that are as busy as each other', () => {
  const turns = new Turns(() => 0)
  const both = Array.from({ length: 2000 }, (_, at) => turns.wait(at % 2 ? 'one' : 'other'))

  expect(flooded().waits.filter(Boolean)).toEqual([])
  expect(both.filter(Boolean)).toEqual([])
})

it("holds a busy tenant while a quiet one's request is under way", async () => {
  const { clock, turns } = flooded()

  expect(turns.wait('quiet')).toBeUndefined()
  const turn = turns.wait('loud')

  expect(await isHeld(turn)).toBe(true)
  clock.now += 10
  await turn
})

it('gives a busy tenant its share though quiet ones never stop', async () => {
  const { clock, turns } = flooded()
  turns.wait('quiet')
  const turn = turns.wait('loud')

  for (; clock.now <= 65; clock.now += 5) turns.wait(`quiet ${clock.now}`)

  await expect(turn).resolves.toBeUndefined()
})

it("works off a busy tenant's backlog as fast as all others' together", async () => {
  const { clock, turns } = flooded()
  const gone = { loud: 0, quiet: 0 }
  const call = (tenant) => turns.wait(tenant).then(() => gone[tenant]++)
  turns.wait('quiet')
  const calls = Array.from({ length: 20 }, () => call('loud'))
  clock.now += 6
  calls.push(...Array.from({ length: 20 }, () => call('quiet')))
  clock.now += 10

  await new Promise(setImmediate)

  expect(gone).toEqual({ loud: 16, quiet: 16 })
  await Promise.all(calls)
})

it('lets the event loop turn after each 16 calls once a turn has been long', async () => {
  const clock = { now: 0 }
  const turns = new Turns(() => clock.now)
  const order = []
  turns.wait('one')
  clock.now += 6

  const numbers = Array.from({ length: 20 }, (_, at) => at)
  const calls = numbers.map((number) => turns.wait('one').then(() => order.push(number)))
  setImmediate(() => order.push('the network'))
  await Promise.all(calls)

  expect(order).toEqual(numbers.toSpliced(16, 0, 'the network'))
})
