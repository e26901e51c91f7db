import type { JsonOption } from '../command.ts'
import { api, profileWith } from '../connection.ts'
import { EXIT } from '../errors.ts'
import { interruption } from '../interruption.ts'
import { plain, print } from '../print.ts'
import type { Finding } from './checks.ts'
import { examineDeployment } from './deployment.ts'
import { examineMinion } from './minion.ts'

const LABELS = { passed: 'ok', failed: 'FAILED', skipped: 'skipped' }

export async function doctor(minion: string | undefined, options: JsonOption & { timeout: number }): Promise<void> {
  const patience = { seconds: options.timeout, signal: interruption() }
  function report({ name, status, detail, remedy }: Finding): void {
    if (options.json) return
    const advice = remedy ? `${' '.repeat(22)}Remedy: ${remedy}\n` : ''
    process.stdout.write(plain(`${LABELS[status].padEnd(9)}${name.padEnd(13)}${detail}\n${advice}`))
  }

  const checks = await (minion === undefined
    ? examineDeployment(profileWith('operatorKey'), patience, report)
    : examineMinion(api(), minion, patience, report))

  const healthy = checks.every(({ status }) => status === 'passed')
  const failed = checks.filter(({ status }) => status === 'failed').map(({ name }) => name)
  const verdict = failed.length ? `Failed: ${failed.join(', ')}.` : 'Interrupted.'
  print(options, { healthy, checks }, () => `\n${healthy ? 'Every check passed.' : verdict}`)
  if (!healthy) process.exitCode = EXIT.failed
}
