/** The two ways in which the service is run: as users run it, to time it, or from source, to count its table's units. */
import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { CHECKOUT, Up } from '../faults/up.ts'
import type { Units } from './metered.ts'

/** What the service has used since it was last asked. Memory is what it holds now. */
export interface Used {
  cpuMs: number
  mib: number
  units?: Units | undefined
}

export interface Host {
  checkout: string
  dataDir: string
  start(): Promise<{ url: string; operatorKey: string }>
  stop(): Promise<void>
  take(): Promise<Used>
}

/** The built `mother up` of a checkout. */
export function builtHost(dir: string, checkout: string, nodeOptions: string[]): Host {
  const dataDir = join(dir, 'data')
  const up = new Up(dir, dataDir, [...nodeOptions, join(checkout, 'dist/cli/mother.js')])
  let before = 0
  return {
    checkout,
    dataDir,
    start: () => up.mustStart().then(() => up),
    stop: () => up.kill('SIGTERM'),
    async take() {
      const { cpuMs, rssMib } = up.usage()
      const used = { cpuMs: cpuMs - before, mib: rssMib }
      before = cpuMs
      return used
    },
  }
}

export function meteredHost(dataDir: string): Host {
  let child: ChildProcess
  return {
    checkout: CHECKOUT,
    dataDir,
    async start() {
      child = fork(fileURLToPath(new URL('metered.ts', import.meta.url)), [dataDir])
      child.on('exit', (code) => code === 0 || process.exit(1))
      return (await once(child, 'message'))[0]
    },
    async stop() {
      child.disconnect()
      await once(child, 'exit')
    },
    async take() {
      child.send('used')
      return (await once(child, 'message'))[0]
    },
  }
}
