import { ApiError } from '../functions/api/client.ts'
import { MotherError } from '../shared/errors.ts'

export const EXIT = { ok: 0, failed: 1, noMatch: 2, incomplete: 3, usage: 64, unreachable: 69, notAllowed: 77 } as const

/** Ends the command with one message, which names the cause and the remedy. */
export class CliError extends Error {
  override readonly name = 'CliError'

  constructor(
    message: string,
    readonly exitCode: number = EXIT.failed,
  ) {
    super(message)
  }
}

export function exitCodeOf(error: unknown): number {
  if (error instanceof CliError) return error.exitCode
  if (!(error instanceof ApiError || error instanceof MotherError)) return EXIT.failed
  if (error.code === 'no_match') return EXIT.noMatch
  if (error.status === 400) return EXIT.usage
  if (error.status === 401 || error.status === 403) return EXIT.notAllowed
  return error.status === 0 || error.status === 429 || error.status >= 500 ? EXIT.unreachable : EXIT.failed
}

/** Ends a refusal's message, by its code, with the flags that answer it. */
export const withFlags =
  (flags: Record<string, string>) =>
  (error: unknown): never => {
    if (error instanceof ApiError) error.message += flags[error.code] ?? ''
    throw error
  }
