import { execFileSync } from 'node:child_process'
import { randomInt } from 'node:crypto'
import { mkdirSync, rmSync, statfsSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { until } from '../scale/fleet.ts'
import { median } from '../side-by-side/measure.ts'
import { Load } from './load.ts'
import { MOTHER, Up } from './up.ts'

export interface Outcome {
  trial: string
  load: Load
  broken: string[]
  notes: string
}

/** The most by which memory may rise between the second quarter of a soak and the last. */
const FLAT = 1.1
/** V8 now and then shrinks its young heap by 24 MB for a few minutes, and its return would count as growth. */
const STEADY_YOUNG_HEAP = ['--min-semi-space-size=16', '--max-semi-space-size=16']
const FULL = /data folder.*make room/i

async function loaded(up: Up, callers: number, pauseMs: number): Promise<Load> {
  await up.mustStart()
  const load = await Load.on(up)
  load.start(callers, pauseMs)
  return load
}

async function acknowledged({ ledger }: Load, jobs: number): Promise<void> {
  const wanted = ledger.jobs.size + jobs
  await until('jobs are acknowledged', () => ledger.jobs.size >= wanted, 120)
}

export async function kills(dir: string, times: number): Promise<Outcome> {
  const up = new Up(dir)
  const load = await loaded(up, 4, 20)
  for (let kill = 0; kill < times; kill++) {
    // Minions back off while it is down, and would otherwise sit out most of its lives.
    load.minionsRetry()
    const pushes = load.ledger.releases.size
    await acknowledged(load, randomInt(4, 16))
    // A push takes several requests, and would seldom fit in so short a life.
    if (kill % 2) await until('a push is acknowledged', () => load.ledger.releases.size > pushes, 120)
    await sleep(randomInt(300))
    await up.kill()
    await up.mustStart()
  }
  return { trial: `\`kill -9\`, ${times} times`, load, broken: await load.finish(), notes: '' }
}

/** Needs a mount namespace of its own. */
export async function fullDisk(dir: string, times: number): Promise<Outcome> {
  const disk = join(dir, 'disk')
  mkdirSync(disk)
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=64m', 'tmpfs', disk])
  const up = new Up(dir, join(disk, 'data'))
  try {
    const load = await loaded(up, 4, 20)
    const broken: string[] = []
    for (let round = 0; round < times; round++) {
      await acknowledged(load, 10)
      const { bavail, bsize } = statfsSync(disk)
      // The service uses up the rest, so that the disk fills in the middle of one of its writes.
      await writeFile(join(disk, 'ballast'), Buffer.alloc(bavail * bsize - randomInt(200_000, 400_000))).catch(
        (error) => {
          // It may already have taken the room that was measured.
          if (error.code !== 'ENOSPC') throw error
        },
      )
      await until('the service stops', () => !up.running, 120)
      if (!FULL.test(up.log)) broken.push(`it stopped without naming the full disk: ${up.log.slice(-500)}`)
      // It may find room to start, and then fills the disk again.
      if (await up.start()) await until('the service stops again', () => !up.running, 120)
      if (!FULL.test(up.log)) broken.push(`a start does not name the full disk: ${up.log.slice(-500)}`)
      rmSync(join(disk, 'ballast'))
      await up.mustStart()
      load.minionsRetry()
      await acknowledged(load, 20)
      // What was written after a torn record shows as lost only when the log is read again.
      await up.kill()
      await up.mustStart()
    }
    broken.push(...(await load.finish()))
    return { trial: `A full disk, ${times} times`, load, broken, notes: '' }
  } finally {
    await up.kill()
    execFileSync('umount', [disk])
  }
}

export async function soak(dir: string, minutes: number): Promise<Outcome> {
  const up = new Up(dir, undefined, [...STEADY_YOUNG_HEAP, MOTHER])
  const load = await loaded(up, 2, 500)
  const quarters = []
  for (let quarter = 0; quarter < 4; quarter++) {
    const samples = []
    for (let sample = 0; sample < 60; sample++) samples.push(await sleep(minutes * 250).then(() => up.usage()))
    quarters.push({ mib: median(samples.map(({ mib }) => mib)), files: median(samples.map(({ files }) => files)) })
  }
  const broken = [...(await load.finish()), ...[...load.errors].map(([told, count]) => `${count} times ${told}`)]
  const mib = quarters.map((quarter) => Math.round(quarter.mib))
  if (!(Number(mib[3]) <= FLAT * Number(mib[1]))) broken.push('memory grew')
  const notes = `By quarter: ${mib.join(', ')} MB and ${quarters.map(({ files }) => files).join(', ')} open files`
  return { trial: `A soak of ${minutes} minutes`, load, broken, notes }
}
