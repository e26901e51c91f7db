/** Takes the results of a ship's job that has ended into its fleet. It writes nothing, so it may be repeated. */
import { inParallel } from '../batches.ts'
import type { Deps } from '../deps.ts'
import type { Run } from '../jobs/job.ts'
import { type Checked, checkedBy, type FailedCheck } from './checks.ts'
import { runsOf } from './jobs.ts'
import { checkErrors, type Outcome, outcomeOf, plainOutcome, whyNotApplied, whyNothingRead } from './outcome.ts'
import { emptyReport, masksFor, withOutcomes } from './report.ts'
import type { Grant, Group, ShipStatus, ShipStep } from './schemas.ts'
import type { Fleet, Member, Ship } from './ship.ts'
import { named } from './wording.ts'

/** So many of a step's failures are read and shown. */
const MAX_SHOWN = 20
/** So many of a batch's returns are read for the access that going back gave. */
const MAX_READ = 200

/** The status of the members that each kind of step was sent to. */
export const AWAITING: Record<ShipStep['kind'], ShipStatus> = {
  'check-before': 'waiting',
  apply: 'applying',
  check: 'checking',
  restore: 'restoring',
  'check-restored': 'checking',
}

/** What a run means for its member. A failure has a few words for anyone, and may have more to show. */
interface Finding extends Partial<Pick<Member, 'status' | 'batch' | 'failedBefore' | 'broken' | 'checks' | 'note'>> {
  failure?: { what: string; error?: string | undefined; checks?: FailedCheck[] }
}

const away = (run: Run | undefined): Finding => ({ status: 'away', note: run?.reason })
const checksNamed = (failed: FailedCheck[]): string =>
  `the check${failed.length > 1 ? 's' : ''} ${named(failed.map(({ name }) => name))}`

function beforeChange(member: Member, run: Run | undefined, checked: Checked): Finding {
  if (run?.startedAt === undefined) return away(run)
  if ('failed' in checked) return { failedBefore: checked.failed.map(({ name }) => name) }
  if (!checked.unavailable || member.fronted) return {}
  return {
    failure: {
      what: 'the extension is too old for checks',
      error: 'it cannot run checks; upgrade it with `mother minion upgrade`',
    },
  }
}

function applied(ship: Ship, run: Run | undefined, batch: number | undefined): Finding {
  if (run?.startedAt === undefined) return ship.stop ? { status: 'waiting' } : away(run)
  if (run.status !== 'succeeded') {
    return {
      status: 'failed',
      batch,
      failure: { what: run.status === 'lost' ? 'contact was lost' : 'the highstate failed' },
    }
  }
  const error = whyNotApplied(run, ship, true)
  return error
    ? { status: 'failed', batch, failure: { what: 'the release was not applied', error } }
    : { status: 'checking', batch }
}

/** A check that failed before the ship does not stop it, or a full disk would block the release that frees it. */
function afterChange(
  { failedBefore = [], broken }: Member,
  checked: Checked,
  [passed, failed]: [ShipStatus, ShipStatus],
): Finding {
  if ('error' in checked)
    return { status: failed, note: checked.error, failure: { what: 'the checks did not run', error: checked.error } }
  const fresh = checked.failed.filter(({ name }) => !failedBefore.includes(name))
  if (fresh.length)
    return {
      status: failed,
      broken: fresh.map(({ name }) => name),
      note: `${checksNamed(fresh)} failed`,
      failure: { what: `${checksNamed(fresh)} failed`, checks: fresh },
    }
  const note = checked.failed.length ? `${checksNamed(checked.failed)} failed before the ship, and after` : undefined
  return {
    status: note && passed === 'shipped' ? 'unhealthy' : passed,
    note,
    checks: checked.names.length,
    broken: broken?.filter((name) => !checked.names.includes(name)),
  }
}

function restored(run: Run | undefined): Finding {
  const error = run?.status === 'succeeded' ? whyNothingRead(run) : undefined
  if (run?.status === 'succeeded' && !error) return { status: 'checking' }
  return {
    status: 'not-restored',
    note: error ?? run?.reason ?? 'the former release failed too',
    failure: { what: 'going back failed', error },
  }
}

async function findingOf(
  deps: Deps,
  ship: Ship,
  { kind, batch }: Ship['steps'][number],
  member: Member,
  run: Run | undefined,
): Promise<Finding> {
  if (kind === 'apply') return applied(ship, run, batch)
  if (kind === 'restore') return restored(run)
  // A cancel has cut these checks short, so they show nothing.
  if (ship.stop && kind !== 'check-restored') return {}
  const checked = await checkedBy(deps, ship.tenant, run)
  if (kind === 'check-before') return beforeChange(member, run, checked)
  if (member.fronted && 'error' in checked && run?.value) {
    return { status: kind === 'check' ? 'unchecked' : 'restored', note: 'it has no extension to run checks' }
  }
  return afterChange(member, checked, kind === 'check' ? ['shipped', 'failed'] : ['restored', 'not-restored'])
}

async function groupsOf(
  deps: Deps,
  { tenant, release }: Ship,
  failures: { id: string; run: Run | undefined; failure: Finding['failure'] }[],
): Promise<Group[]> {
  const maskOf = await masksFor(deps, tenant, release)
  const outcomes = await inParallel(
    failures.slice(0, MAX_SHOWN),
    async ({ id, run, failure }): Promise<[string, Outcome]> => {
      const masking = await maskOf(id)
      if (failure?.checks) return [id, plainOutcome('failed', ...checkErrors(failure.checks, masking))]
      return [id, failure?.error ? plainOutcome('failed', failure.error) : await outcomeOf(deps, tenant, run, masking)]
    },
    4,
  )
  return withOutcomes(emptyReport(), outcomes).groups
}

/** The former release gives back whatever access the new one had ended. */
async function withGrants(
  deps: Deps,
  { tenant, release }: Ship,
  grants: Grant[],
  restored: { id: string; run: Run | undefined }[],
): Promise<Grant[]> {
  const maskOf = await masksFor(deps, tenant, release)
  const outcomes = await inParallel(
    restored.slice(0, MAX_READ),
    async ({ id, run }): Promise<[string, Outcome]> => [id, await outcomeOf(deps, tenant, run, await maskOf(id))],
    4,
  )
  const unread = restored
    .slice(MAX_READ)
    .map(({ id }): [string, Outcome] => [
      id,
      { ...plainOutcome('changed'), grants: ['perhaps more, as only some minions were read'] },
    ])
  return withOutcomes({ groups: [], grants }, [...outcomes, ...unread]).grants
}

/** Gives the fleet after the ship's last step and, if that step failed, why the ship must stop. */
export async function judge(deps: Deps, ship: Ship, before: Fleet): Promise<{ fleet: Fleet; stop?: string }> {
  const step = ship.steps.at(-1)
  if (!step || ship.judged === ship.steps.length) return { fleet: before }
  const sent = before.members.filter(({ status }) => status === AWAITING[step.kind])
  const runs = await runsOf(
    deps,
    ship.tenant,
    step.jid,
    sent.map(({ id }) => id),
  )
  const found = await inParallel([...sent.entries()], async ([at, member]) => {
    const { failure, ...change } = await findingOf(deps, ship, step, member, runs[at])
    return { id: member.id, run: runs[at], failure, member, change }
  })
  const changes = new Map(found.map(({ member, change }) => [member, change]))
  const grants = step.kind === 'restore' ? await withGrants(deps, ship, before.grants, found) : before.grants
  const fleet = { ...before, grants, members: before.members.map((member) => ({ ...member, ...changes.get(member) })) }

  const failures = found.filter(({ failure }) => failure)
  const what = failures[0]?.failure?.what
  if (!what) return { fleet }
  const groups = await groupsOf(deps, ship, failures)
  if (step.kind === 'restore' || step.kind === 'check-restored') {
    return { fleet: { ...fleet, restoreFailures: [...fleet.restoreFailures, ...groups].slice(0, MAX_SHOWN) } }
  }
  const alike = failures.filter(({ failure }) => failure?.what === what).map(({ id }) => id)
  return { fleet: { ...fleet, failures: groups }, stop: `${what} on ${named(alike)}` }
}
