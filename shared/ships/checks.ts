/** Reads what `mother.checks` answered. */
import * as z from 'zod'
import type { Deps } from '../deps.ts'
import type { Run } from '../jobs/job.ts'
import { loadReturn } from '../jobs/return-store.ts'
import { simplified } from '../salt/tags.ts'

/** After a change, a service has this many seconds to pass its checks. */
const WAIT = 60
const MAX_BYTES = 2 ** 20

/** A check that fails before the change cannot stop the ship, so a blip must not count as one. */
export const CHECKS_BEFORE_CHANGE = { fun: 'mother.checks', kwarg: { wait: 15 } }
export const CHECKS_AFTER_CHANGE = { fun: 'mother.checks', kwarg: { wait: WAIT } }

const Answer = z.object({
  ok: z.boolean(),
  checks: z.record(
    z.string(),
    z.object({ ok: z.boolean(), reason: z.string().nullish(), output: z.string().nullish() }),
  ),
})

export interface FailedCheck {
  name: string
  reason: string
  /** It may hold secrets. */
  output: string
}

export type Checked =
  | { names: string[]; failed: FailedCheck[] }
  /** The checks did not run. `unavailable` is set if the minion has no such function. */
  | { error: string; unavailable: boolean }

export async function checkedBy(deps: Deps, tenant: string, run: Run | undefined): Promise<Checked> {
  if (!run?.value) return { error: `its checks did not run: ${run?.reason ?? 'it did not answer'}`, unavailable: false }
  const returned = run.value.size > MAX_BYTES ? null : simplified(await loadReturn(deps, tenant, run.value))
  const { data } = Answer.safeParse(returned)
  const all = Object.entries(data?.checks ?? {})
  const failed = all
    .filter(([, { ok }]) => !ok)
    .map(([name, { reason, output }]) => ({
      name: name.slice(0, 100),
      reason: reason?.slice(0, 200) ?? '',
      output: output ?? '',
    }))
  if (data && (failed.length > 0 || (data.ok && run.status === 'succeeded')))
    return { names: all.map(([name]) => name), failed }
  const unavailable = /mother\.checks\W{0,3} is not available/.test(JSON.stringify(returned))
  return {
    error: unavailable ? 'it cannot run checks' : `its checks did not run; see \`mother job show ${run.jid}\``,
    unavailable,
  }
}
