import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import type { Client } from '../../functions/api/client.ts'
import type { JobProgress } from '../../shared/jobs/schemas.ts'
import { CliError } from '../errors.ts'
import { formatter } from '../output/format.ts'
import { wantsColour } from '../output/terminal.ts'
import { PACKAGE } from '../package-paths.ts'
import { note, plain } from '../print.ts'
import { type DemoMinion, demoMinion, enrolAll } from './enrol.ts'
import { type MinionProcess, startMinion } from './minion-process.ts'
import { lastLines } from './process.ts'
import { offerSite } from './site.ts'
import { ensureVirtualenv } from './virtualenv.ts'

const START_SECONDS = 120

interface DemoOptions {
  api: Client
  dataDir: string
  signal: AbortSignal
  out: NodeJS.WriteStream
}

/** Real Salt minions under the data folder: enrolled, pinged and given a small site to write. */
export class Demo {
  private minions: DemoMinion[] = []
  private readonly processes: MinionProcess[] = []
  /** Aborted when a minion ends unasked, so that no job waits for it. */
  private readonly crashed = new AbortController()
  private phase: 'starting' | 'serving' | 'stopping' = 'starting'

  constructor(private readonly options: DemoOptions) {}

  get ids(): string[] {
    return this.minions.map(({ id }) => id)
  }

  async start(count: number, givenSaltBin: string | undefined): Promise<void> {
    const { api, dataDir, signal, out } = this.options
    // An installed package may be read-only, and is replaced by an upgrade. A checkout shares its Salt with the tests.
    const parent = existsSync(join(PACKAGE, 'scripts')) ? undefined : join(dataDir, 'venv')
    const saltBin = givenSaltBin ?? (await ensureVirtualenv(PACKAGE, 'salt-3008', { progress: note, signal, parent }))
    const wanted = Array.from({ length: count }, (_, at) => demoMinion(dataDir, api.url, `demo-${at + 1}`))
    this.minions = await enrolAll(api, wanted, saltBin, signal)
    if (this.minions.length === 0) return
    for (const minion of this.minions) await this.launch(minion, saltBin)

    await this.run('test.ping')
    if (await offerSite(api, join(PACKAGE, 'formulas', 'demo'))) {
      await this.run('state.apply')
      const pages = this.minions.map(({ root }) => `  ${pathToFileURL(join(root, 'srv/www/index.html'))}`)
      out.write(`\nThe site, from formulas/demo:\n${pages.join('\n')}\n`)
    } else {
      note('\nThe environment base holds a release of your own, so the demo pushed and applied nothing.')
    }
    this.phase = 'serving'
  }

  async stop(): Promise<void> {
    this.phase = 'stopping'
    await Promise.all(this.processes.map((each) => each.stop()))
  }

  private async launch({ id, root, env }: DemoMinion, saltBin: string): Promise<void> {
    const started = await startMinion(root, saltBin, env)
    this.processes.push(started)
    void started.exited.then(async () => {
      if (this.phase === 'stopping') return
      const output = await readFile(started.log, 'utf8').catch(() => '')
      const message = `the salt-minion of ${id} has ended; see ${started.log}\n${lastLines(output, 8)}`.trimEnd()
      if (this.phase === 'starting') this.crashed.abort(new CliError(message))
      else note(`warning: ${message}`)
    })
  }

  private async run(fun: string): Promise<void> {
    const { api, out } = this.options
    const signal = AbortSignal.any([this.options.signal, this.crashed.signal])
    out.write(`\n$ mother run -L ${this.ids.join()} ${fun}\n`)
    const body = { tgt: this.ids, tgtType: 'list' as const, fun, queueFor: START_SECONDS }
    const runs: JobProgress['minions'] = {}
    try {
      let progress: JobProgress = await api.call('POST /v1/jobs', { body, signal })
      while (!progress.done) {
        const query = { cursor: progress.cursor || undefined }
        progress = await api.call('GET /v1/jobs/{jid}/wait', { params: { jid: progress.jid }, query, signal })
        Object.assign(runs, progress.minions)
      }
    } catch (error) {
      throw this.crashed.signal.reason ?? error
    }

    const returns = this.ids.map((id) => {
      const { status, reason, return: value, out } = runs[id] ?? {}
      return { id, value: value ?? plain(`${status}: ${reason}`), failed: status !== 'succeeded', out }
    })
    const format = await formatter({ color: wantsColour(out, process.env), stateOutput: 'changes' })
    out.write(`${format(returns)}\n`)
    const failed = this.minions.find((_, at) => returns[at]?.failed)
    if (failed) throw new CliError(`${fun} failed on ${failed.id}; see ${join(failed.root, 'var/log/salt/minion')}`)
  }
}
