/** Under npm, where `sh` is bash, one Ctrl-C arrives twice. */
const ECHO_MS = 1000

/** Aborts on Ctrl-C or SIGTERM, so that the command can end in good order. A second one ends the process. */
export function interruption(...more: NodeJS.Signals[]): AbortSignal {
  const controller = new AbortController()
  const names = ['SIGINT', 'SIGTERM', ...more]
  function abort(): void {
    controller.abort()
    setTimeout(() => {
      for (const name of names) process.off(name, abort)
    }, ECHO_MS).unref()
  }
  for (const name of names) process.on(name, abort)
  return controller.signal
}
