/** How the account's quota of Lambda instances is shared. The stack, `mother deploy` and `mother doctor` all go by this. */

/** What a new account may be held to, and so what the stack assumes unless it is told more. */
export const NEW_ACCOUNT_QUOTA = 10
const USUAL_QUOTA = 1000

/** The worker gets a quarter. Each of its instances may wait for one of `render`, and half then stay free for the API. */
export const workersFor = (quota: number): number => Math.min(Math.max(Math.floor(quota / 4), 2), 1000)

/** What to ask AWS for, if the quota is below the usual one. */
export function quotaAdvice(quota: number): string | undefined {
  if (quota >= USUAL_QUOTA) return undefined
  const request = `aws service-quotas request-service-quota-increase --service-code lambda --quota-code L-B99A9384 --desired-value ${USUAL_QUOTA}`
  return `the account leaves ${quota} Lambda instances, and each command that waits holds one; ask for more with \`${request}\`, then run \`mother deploy\` again`
}

/** A caller that waits for a job holds a function that mostly sleeps, and Lambda bills by memory. So that one is small. */
export const WAIT_MEMORY_MB = 512
/** The wait for a small job holds at most 1.5 MB of returns; see `waitForSmallJob`. */
export const SMALL_WAIT_MEMORY_MB = 256
