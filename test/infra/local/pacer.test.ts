import { setImmediate as turn } from 'node:timers/promises'
import { expect, it } from 'vitest'
import { Pacer } from '../../../infra/local/pacer.ts'

it("holds back a job's next slice while the thread is busy, and no other job's first", async () => {
  const pacer = new Pacer()
  const ran = []
  const slice = (job: string, name: string) => pacer.run(job, async () => void ran.push(name))
  const slices = [slice('a', 'a1'), slice('a', 'a2'), slice('b', 'b1')]

  for (const until = performance.now() + 100; performance.now() < until; ) await turn()
  expect(ran).toEqual(['a1', 'b1'])
  await Promise.all(slices)
  expect(ran).toEqual(['a1', 'b1', 'a2'])
})

it('goes on after a slice that fails', async () => {
  const pacer = new Pacer()
  const slices = [() => Promise.reject(new Error('no')), async () => {}].map((slice) => pacer.run('a', slice))
  expect((await Promise.allSettled(slices)).map(({ status }) => status)).toEqual(['rejected', 'fulfilled'])
})
