import { HOUR, MINUTE, SECOND } from '../time.ts'

/** The wait after each failure: three days in all. */
const BACK_OFF = [5 * SECOND, 30 * SECOND, 5 * MINUTE, 30 * MINUTE, ...[2, 5, 10, 14, 20, 24].map((n) => n * HOUR)]

/** When to try again, after a failure that followed `failures` others. Gives nothing once it is time to give up. */
export function retryAt(failures: number, now: number, atLeast = 0): number | undefined {
  const wait = BACK_OFF[failures]
  // The wait has jitter, so that deliveries that failed together do not come back together.
  return wait && Math.ceil(now + Math.max(wait, atLeast) * (1 + Math.random() / 10))
}
