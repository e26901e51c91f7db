import { Writable } from 'node:stream'
import { CliError, EXIT } from './errors.ts'

/** Ctrl-C and Ctrl-D answer nothing. */
async function ask(question: string, output: NodeJS.WritableStream, terminal?: boolean): Promise<string> {
  const { createInterface } = await import('node:readline/promises')
  const lines = createInterface({ input: process.stdin, output, terminal })
  const answer = await lines.question(question).catch(() => '')
  lines.close()
  return answer
}

/** Asks before something that cannot be undone. With no terminal to ask on, `--yes` is needed. */
export async function confirm(question: string, { yes }: { yes?: boolean }): Promise<void> {
  if (yes) return
  if (!process.stdin.isTTY) throw new CliError(`${question} Pass --yes to go ahead.`, EXIT.usage)
  const answer = await ask(`${question} [y/N] `, process.stderr)
  if (!/^y(es)?$/i.test(answer.trim())) throw new CliError('nothing was changed')
}

export async function askUnseen(prompt: string): Promise<string> {
  process.stderr.write(prompt)
  const answer = await ask('', new Writable({ write: (_chunk, _encoding, next) => next() }), true)
  process.stderr.write('\n')
  return answer
}
