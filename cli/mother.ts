import { CommanderError } from 'commander'
import { messageOf } from '../shared/errors.ts'
import { EXIT, exitCodeOf } from './errors.ts'
import { note, print } from './print.ts'
import { createProgram } from './program.ts'

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true'

// A reader such as `head` may stop early. The command goes on, so that its exit code stays true.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error
  })
}

function fail(error: unknown, exitCode: number): void {
  process.exitCode = exitCode
  if (!process.argv.includes('--json')) return
  const { code } = error as { code?: unknown }
  print({ json: true }, { error: messageOf(error), code }, () => '')
}

try {
  await createProgram().parseAsync()
} catch (error) {
  if (!(error instanceof CommanderError)) {
    note(`error: ${messageOf(error)}`)
    if (process.env.MOTHER_DEBUG) console.error(error)
    fail(error, exitCodeOf(error))
  } else if (error.exitCode !== 0) {
    // Commander has printed its own message.
    fail(error, EXIT.usage)
  }
}
