import { spawnSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { inThisLane } from '../support/lanes.ts'
import { buildSimulation } from './build.ts'
import { PLANTS } from './plants.ts'

const folder = mkdtempSync(join(tmpdir(), 'simulation-'))
let program: string
beforeAll(async () => {
  program = await buildSimulation(folder)
})
afterAll(() => rmSync(folder, { recursive: true }))

function simulate(...args: string[]) {
  const { stdout, stderr, status } = spawnSync(process.execPath, [program, '--json', ...args], { encoding: 'utf8' })
  expect(stderr).toBe('')
  return { status, ...JSON.parse(stdout) }
}

describe('the simulation', () => {
  it('finds every promise kept on the quick set, and replays any seed of it exactly', () => {
    const { failures, counts, digests, status } = simulate('--seeds', '100')

    expect(failures, 'replay one with `npm run simulate -- --seed N`').toEqual({})
    expect(status).toBe(0)
    const faults = [
      'crash',
      'throttle',
      'transaction in the way',
      'write sent twice',
      'message dropped',
      'message repeated',
      'message overtaken',
      'minion clock wrong',
    ]
    const ends = ['succeeded', 'failed', 'unreachable', 'cancelled', 'skipped']
    expect(Object.keys(counts)).toEqual(
      expect.arrayContaining([
        ...faults.map((fault) => `fault: ${fault}`),
        ...ends.map((end) => `run: ${end}`),
        'alert: minion.vulnerable open',
        'alert: minion.failing open',
        ...['succeeded', 'failed', 'incomplete'].map((verdict) => `orchestration: ${verdict}`),
        ...['succeeded', 'stopped', 'a minion restored'].map((end) => `ship: ${end}`),
        'turn: started',
        'turn: on request',
        'reaction: started',
        'key: revoked',
        'release: pushed',
      ]),
    )
    expect(new Set(Object.values(digests)).size).toBe(100)
    expect(simulate('--seed', '77').digests).toEqual({ 77: digests[77] })
  })

  it.each(inThisLane(Object.keys(PLANTS), 2))('catches the planted bug %s', (name) => {
    const { failures, status } = simulate('--plant', name, '--seeds', '1000')

    expect(Object.values(failures).flat()).toContainEqual(expect.stringContaining(PLANTS[name].breaks))
    expect(status).toBe(1)
  })
})
