import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url))
export const MOTHER = join(CHECKOUT, 'dist/cli/mother.js')
const TICK_MS = 10

/** The built `mother up`, started again and again on one data folder. */
export class Up {
  url = ''
  key = ''
  operatorKey = ''
  /** What it has written to standard error since its last start. */
  log = ''
  private child: ChildProcess | undefined

  constructor(
    readonly dir: string,
    private readonly data = join(dir, 'data'),
    private readonly program = [MOTHER],
  ) {
    process.prependListener('exit', () => this.child?.kill('SIGKILL'))
  }

  get running(): boolean {
    return this.child?.exitCode === null && this.child.signalCode === null
  }

  /** Gives false if it ends before it is ready. */
  async start(): Promise<boolean> {
    const args = [...this.program, 'up', '--data', this.data, '--demo', '0', '--port', '0', '--json']
    const child = spawn(process.execPath, args, { env: { XDG_CONFIG_HOME: join(this.dir, 'config') } })
    this.child = child
    this.log = ''
    const closed = once(child, 'close')
    child.stderr.on('data', (text) => {
      this.log += text
    })
    for await (const line of createInterface(child.stdout)) {
      // An error is a document of several lines.
      if (!line.includes('operatorKey')) continue
      ;({ url: this.url, key: this.key, operatorKey: this.operatorKey } = JSON.parse(line))
      return true
    }
    await closed
    return false
  }

  async mustStart(): Promise<void> {
    if (!(await this.start())) throw new Error(`mother up did not start:\n${this.log.slice(-2000)}`)
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    const { child } = this
    if (!child || !this.running) return
    child.kill(signal)
    await once(child, 'exit')
  }

  /** `mib` leaves out mapped files, which the kernel takes back when it needs to. */
  usage(): { mib: number; rssMib: number; cpuMs: number; files: number } {
    const proc = `/proc/${this.child?.pid}`
    const status = readFileSync(`${proc}/status`, 'utf8')
    const mib = (name: string): number => Number(new RegExp(`^${name}:\\s+(\\d+)`, 'm').exec(status)?.[1]) / 1024
    const [user, system] = readFileSync(`${proc}/stat`, 'utf8')
      .replace(/^.*\) /s, '')
      .split(' ')
      .slice(11)
    const cpuMs = TICK_MS * (Number(user) + Number(system))
    return { mib: mib('RssAnon'), rssMib: mib('VmRSS'), cpuMs, files: readdirSync(`${proc}/fd`).length }
  }
}
