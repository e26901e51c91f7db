import type { Client } from '../../functions/api/client.ts'
import type { JobView, RunView } from '../../shared/jobs/schemas.ts'
import { interruption } from '../interruption.ts'
import type { OutputFlags } from './flags.ts'
import type { Printer } from './printer.ts'
import { countsText, ProgressLine } from './progress.ts'
import { follow, hasEnded, type Results, type Runs, snapshot } from './results.ts'

export interface Watched extends Results {
  /** Why the wait ended before the job did: the signal's reason, or the service's refusal. */
  cutShort?: unknown
}

export interface Watch {
  api: Client
  printer: Printer
  flags: OutputFlags
  signal?: AbortSignal
  /** By default, a return that has been printed is let go. */
  keepReturns?: boolean
}

const LAST_LOOK_MS = 3000
const NOT_HEARD: RunView = { status: 'pending', retcode: null, return: null, startedAt: null, endedAt: null }

/** Prints a job's returns as they arrive. It never throws past the job's jid: a failure to wait is in `cutShort`. */
export async function watchJob(watch: Watch, start: JobView & { targets?: string[] }): Promise<Watched> {
  const { api, printer, flags, signal } = watch
  const keep = watch.keepReturns || flags.json || flags.static
  const watched: Watched = { job: start, runs: new Map(start.targets?.map((id) => [id, NOT_HEARD])) }
  const progress = new ProgressLine(process.stderr)

  function take({ job, runs }: Results): void {
    progress.clear()
    progress.set(`job ${job.jid}: ${countsText(job.counts)}`)
    watched.job = job
    if (!flags.static) printer.runs(only(runs, hasEnded))
    for (const [id, run] of runs) watched.runs.set(id, keep ? run : { ...run, return: null })
  }

  try {
    take({ job: start, runs: new Map() })
    // A claim does not end a poll, so a progress line needs short ones.
    const timeout = process.stderr.isTTY ? 2 : undefined
    for await (const results of follow(api, start.jid, { signal, timeout, total: start.total })) take(results)
  } catch (error) {
    watched.cutShort = signal?.aborted ? signal.reason : error
  }
  progress.end()

  if (signal?.aborted && watched.cutShort) {
    const skip = (id: string) => hasEnded(watched.runs.get(id) ?? NOT_HEARD)
    try {
      for await (const results of snapshot(api, start.jid, { skip, signal: AbortSignal.timeout(LAST_LOOK_MS) }))
        take(results)
    } catch {
      // What was last heard stands.
    }
  }
  const unfinished = only(watched.runs, (run) => !hasEnded(run))
  printer.runs(flags.static ? watched.runs : unfinished)
  const whole = watched.job.verdict !== 'running' && watched.runs.size === watched.job.total && unfinished.size === 0
  return whole ? { job: watched.job, runs: watched.runs } : watched
}

const only = (runs: Runs, test: (run: RunView) => boolean): Runs => new Map([...runs].filter(([, run]) => test(run)))

/** The longest delay that a timer takes. */
const MAX_DELAY_MS = 2 ** 31 - 1

/** Ends a wait on Ctrl-C, on SIGTERM or after `-t`. */
export function patience(timeout: number | undefined): AbortSignal {
  const controller = new AbortController()
  interruption().addEventListener('abort', () => controller.abort('Stopped waiting'))
  if (timeout !== undefined) {
    const stop = () => controller.abort(`Stopped waiting after ${timeout} s`)
    setTimeout(stop, Math.min(timeout * 1000, MAX_DELAY_MS)).unref()
  }
  return controller.signal
}
