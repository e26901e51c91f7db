import type { LOCAL_TUNING } from '../../infra/local/stack.ts'

/** With these settings, the embedded service makes the table calls that AWS would. */
export const AWS_SETTINGS: Record<keyof typeof LOCAL_TUNING, undefined> = {
  targetsPerSecond: undefined,
  mostDeferredEvents: undefined,
  rereadsGrains: undefined,
}
