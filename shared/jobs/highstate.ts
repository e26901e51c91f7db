import type { Deps } from '../deps.ts'
import {
  type Drift,
  type Highstate,
  recordHighstate,
  replaceWithHighstate,
  type StateSummary,
} from '../minions/conformity.ts'
import { isKnown, minionKey } from '../minions/minion.ts'
import { WITHHELD } from '../salt/tags.ts'
import { isMeantFor, type Order, type Run } from './job.ts'
import { loadReturn } from './return-store.ts'
import { stateResults } from './state-results.ts'

const MAX_NAMED = 20
const MAX_NAME_LENGTH = 120
const MAX_READ_BYTES = 16 * 2 ** 20

/** A highstate that was killed, raised an error or fell silent counts as this. */
const CUT_SHORT: StateSummary = { highstate: true, test: false, succeeded: 0, changed: 0, failed: 1 }

/** Whether the call applies the whole top file, and is no test. */
export function appliesHighstate({ fun, arg, kwarg }: Pick<Order, 'fun' | 'arg' | 'kwarg'>): boolean {
  const whole = (fun === 'state.highstate' || fun === 'state.apply') && !arg[0] && !kwarg.mods
  return whole && !kwarg.test && !kwarg.mock
}

/** What a run that started and has ended showed, if it was a highstate of the machine that holds the id. */
async function highstateOf(
  deps: Deps,
  tenant: string,
  id: string,
  run: Run,
  reported?: StateSummary | null,
): Promise<Highstate | undefined> {
  const succeeded = run.status === 'succeeded'
  const states = reported ?? (run.highstate && !succeeded ? CUT_SHORT : undefined)
  if (!states?.highstate || run.trial) return undefined
  const minion = await deps.table.get(minionKey(tenant, id))
  if (!isKnown(minion) || !isMeantFor(minion, run)) return undefined
  const named = states.failed + (states.test ? states.changed : 0)
  const drift = named > 0 ? await driftOf(deps, tenant, run, states.test) : undefined
  return { jid: run.jid, at: run.endedAt ?? deps.now(), succeeded, states, drift }
}

/** Sets the minion's conformity from a run whose end it has reported. */
export async function noteRun(
  deps: Deps,
  tenant: string,
  id: string,
  run: Run,
  reported?: StateSummary | null,
): Promise<void> {
  const highstate = await highstateOf(deps, tenant, id, run, reported)
  if (highstate) await recordHighstate(deps, tenant, id, highstate)
}

/** Nobody reports a silent minion's run a second time, so its end and the conformity are stored together. */
export async function replaceSilentRun(deps: Deps, tenant: string, id: string, lost: Run): Promise<Run | undefined> {
  const highstate = await highstateOf(deps, tenant, id, lost)
  return highstate ? replaceWithHighstate(deps, tenant, id, highstate, lost) : deps.table.replace(lost)
}

/** An alert goes to webhooks, so it has only what any key may read of a state: its function and its id. */
async function driftOf(deps: Deps, tenant: string, { value }: Run, isTest: boolean): Promise<Drift | undefined> {
  if (!value || value.size > MAX_READ_BYTES) return undefined
  const all = stateResults('state.highstate', await loadReturn(deps, tenant, value)) ?? []
  const drifted = all.filter(({ result, changed }) => (isTest && changed) || !result)
  const states = drifted
    .slice(0, MAX_NAMED)
    .map(({ id, function: fun }) => (id === WITHHELD ? fun : `${fun} ${id}`).slice(0, MAX_NAME_LENGTH))
  return drifted.length ? { states, total: drifted.length } : undefined
}
