import { setImmediate as turn } from 'node:timers/promises'
import { expect, it } from 'vitest'
import { Pacer } from '../../../infra/local/pacer.ts'

it("holds back a job's sixth slice while the thread is busy, and no other job's first", async () => {
  const pacer = new Pacer()
  const ran = []
  const slice = (job: string, name: string) => pacer.run(job, async () => void ran.push(name))
  const slices = [...[1, 2, 3, 4, 5, 6].map((at) => slice('a', `a${at}`)), slice('b', 'b1')]

  for (const until = performance.now() + 100; performance.now() < until; ) await turn()
  expect(ran).toEqual(['a1', 'b1', 'a2', 'a3', 'a4', 'a5'])
  await Promise.all(slices)
  expect(ran.slice(6)).toEqual(['a6'])
})

it('goes on after a slice that fails', async () => {
  const pacer = new Pacer()
  const slices = [() => Promise.reject(new Error('no')), async () => {}].map((slice) => pacer.run('a', slice))
  expect((await Promise.allSettled(slices)).map(({ status }) => status)).toEqual(['rejected', 'fulfilled'])
})
