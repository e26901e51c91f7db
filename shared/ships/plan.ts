/** A plan is one run of a release that its environment does not point to, and the report of that run. */
import type { Caller } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { resolveTarget } from '../inventory/resolve.ts'
import type { Verdict } from '../jobs/schemas.ts'
import { type Stash, stash } from '../jobs/stash.ts'
import type { Minion } from '../minions/minion.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import { queueTask } from '../platform/tasks.ts'
import { accessOf } from '../releases/access.ts'
import { completeRelease } from '../releases/commit.ts'
import type { Change } from '../releases/diff.ts'
import { changesBetween } from '../releases/effect.ts'
import { refuseWrongCase } from '../releases/environment-names.ts'
import {
  type Environment,
  listEnvironments,
  remembers,
  requireGatewayAllowed,
  requireRoom,
} from '../releases/environments.ts'
import { requirePromotable } from '../releases/history.ts'
import { GRACE } from '../releases/limits.ts'
import { minionsReading } from '../releases/minions-reading.ts'
import { isLive, keepRelease, releaseKey, unknownRelease } from '../releases/releases.ts'
import { requireNoShip } from '../releases/shipping.ts'
import { requireSoundTops } from '../releases/top-files.ts'
import { DAY, SECOND } from '../time.ts'
import { formerOfUnapplied } from './former.ts'
import { type Sender, sendJob } from './jobs.ts'
import { emptyReport, type Report } from './report.ts'
import type { NewPlan, PlanView } from './schemas.ts'

/** What a plan and a ship both store. */
export interface Undertaking extends Item, Sender {
  tenant: string
  /** The jid of the plan's job. A ship has its plan's id, so no plan is shipped twice. */
  id: string
  environment: string
  release: string
  previous: string | null
  /** Set if the environment already pointed to `release`, which no minion had applied. A ship goes back to this one. */
  former?: string | undefined
  message?: string | undefined
  /** Those of its minions, at the start. */
  categories: (string | null)[]
  createdAt: number
  expiresAt: number
  verdict: Verdict
  finishedAt?: number | undefined
}

export interface Plan extends Undertaking {
  apply: boolean
  targeted: boolean
  total: number
  /** With `apply`, the job that runs the checks afterwards. */
  checks?: string | undefined
  /** How many of the job's targets, from the first, the report covers. */
  reported: number
  counts: PlanView['counts']
  report: Stash<Report>
  about: Stash<{ changes: Change[]; warnings: string[] }>
}

export const INLINE_BYTES = 2000

export const planKey = (tenant: string, id: string): Key<Plan> => itemKey(tenant, 'plans', id)

export function noReaders(environment: string, warnings: string[]): MotherError {
  const remedy = 'pass --env with the one that `mother category list` shows for your servers, or enrol one first'
  return new MotherError(
    409,
    'no_readers',
    [`no minion reads the environment ${environment}; ${remedy}`, ...warnings].join('\n'),
  )
}

/** Checks a draft as a push would be checked, and an existing release as a promotion would. Gives the warnings. */
async function admit(deps: Deps, caller: Caller, request: NewPlan, environments: Environment[]): Promise<string[]> {
  const { environment, release: id } = request
  const tenant = caller.tenant.id
  if (environments.some((found) => remembers(found, id))) {
    requirePromotable(await accessOf(deps, caller), environments, id)
    await requireSoundTops(deps, tenant, id)
    return []
  }
  const draft = await deps.table.get(releaseKey(tenant, id))
  if (!isLive(draft) || draft.keyId !== caller.key.id || draft.environment !== environment) throw unknownRelease(id)
  return completeRelease(deps, caller.tenant, draft, request.message)
}

async function chooseMinions(deps: Deps, caller: Caller, { environment, target }: NewPlan) {
  const { minions, warnings } = await minionsReading(deps, caller.tenant.id, environment)
  if (!minions.length) throw noReaders(environment, warnings)
  if (!target) return { minions, warnings }
  const resolved = await resolveTarget(deps, caller, target)
  const readers = new Set(minions.map(({ id }) => id))
  const reads = ({ id }: Minion) => readers.has(id)
  const strangers = resolved.listed
    ? [...resolved.missing, ...resolved.minions.filter((each) => !reads(each)).map(({ id }) => id)]
    : []
  const chosen = resolved.minions.filter(reads)
  if (chosen.length && !strangers.length) return { minions: chosen, warnings: [] }
  const cause = strangers.length ? `${strangers[0]} is no minion that reads` : 'the target matches no minion that reads'
  throw new MotherError(
    422,
    'no_match',
    `${cause} ${environment}; see \`mother minion list\`, or name its environment with --env`,
  )
}

/**
 * Starts a test run of a release on the minions that read an environment. Nothing comes to point to the release.
 *
 * @example const plan = await startPlan(deps, caller, { environment: 'production', release: push, apply: false })
 */
export async function startPlan(deps: Deps, caller: Caller, request: NewPlan, idempotencyKey?: string): Promise<Plan> {
  const { environment, release, apply, target } = request
  const tenant = caller.tenant.id
  const [access, environments] = await Promise.all([accessOf(deps, caller), listEnvironments(deps, tenant)])
  access.requireControl(environment)
  if (apply && !target)
    throw new MotherError(400, 'bad_request', 'applying a draft takes a target; to apply it everywhere, ship it')
  if (apply) await requireNoShip(deps, tenant, environment)
  requireRoom(environments, environment)
  await refuseWrongCase(deps, tenant, environment)
  const checked = await admit(deps, caller, request, environments)
  const before = environments.find(({ name }) => name === environment)
  await requireGatewayAllowed(deps, caller, before, { name: environment, release })
  const { minions, warnings } = await chooseMinions(deps, caller, request)

  const now = deps.now()
  const { message } = await keepRelease(deps, tenant, release, now + GRACE)
  const previous = before?.release ?? null
  const former = target ? undefined : await formerOfUnapplied(deps, tenant, before, release, minions)
  if (former) {
    warnings.push(
      `no minion has applied this release yet, so a ship holds ${environment} at the one before, ${former}, until every batch has passed`,
    )
  }
  const changes = await changesBetween(deps, tenant, former ?? previous, release)
  const about = { changes, warnings: [...checked, ...warnings] }
  const plan = {
    ...{ tenant, environment, release, previous, former, message, apply, key: caller.key, login: caller.subject },
    targeted: target !== undefined,
    total: minions.length,
    categories: [...new Set(minions.map(({ category }) => category ?? null))],
    reported: 0,
    counts: {},
    report: { value: emptyReport() },
    about: await stash(deps, tenant, about, INLINE_BYTES),
    verdict: 'running' as const,
    createdAt: now,
    expiresAt: now + deps.settings.historyDays * DAY,
    due: { task: 'plan' as const, at: now + SECOND },
  }
  const withId = (id: string): Plan => ({ ...planKey(tenant, id), id, ...plan })
  const { jid } = await sendJob(
    deps,
    caller.tenant,
    plan,
    minions,
    {
      fun: 'state.apply',
      // Salt keeps each compiled highstate, and `cache=True` would apply a draft that was kept under the usual name.
      kwarg: { ...(!apply && { test: true }), cache_name: 'plan' },
      staged: { environment, release, trial: true },
      alongside: (id) => ({ create: withId(id) }),
      purpose: (id) => ({
        type: 'release.plan',
        by: caller,
        subject: id,
        detail: { environment, release, apply, total: minions.length },
      }),
    },
    idempotencyKey && `plan ${idempotencyKey}`,
  )
  const stored = (await deps.table.get(planKey(tenant, jid))) ?? withId(jid)
  await queueTask(deps, stored)
  return stored
}
