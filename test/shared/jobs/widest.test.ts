import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { expect, it } from 'vitest'

const MAIN = fileURLToPath(new URL('../../../bench/wide/main.ts', import.meta.url))

const countWideJob = (...args: string[]) =>
  new Promise<{ code: unknown; output: string }>((resolve) =>
    execFile(process.execPath, ['--import', 'tsx', MAIN, ...args], (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, output: stdout + stderr }),
    ),
  )

it("keeps a wide job within DynamoDB's rates and a request's limits", { timeout: 120_000 }, async () => {
  const { code, output } = await countWideJob('--minions', '2500', '--seconds', '20')
  expect(code, output).toBe(0)
  expect(output).toContain('{"succeeded":2497,"unreachable":3}')
})

it('is seen to pass them if the job is not paced', { timeout: 120_000 }, async () => {
  const { code, output } = await countWideJob('--minions', '4500', '--pace', '100000')
  expect(output).toMatch(/^writeUnits a second on one key.*MISSED/m)
  expect(code).toBe(1)
})
