/** Upgrading just the affected packages: a plan, its test run, and then the rollout of what was tested. */

import type { Caller } from '../access/scope.ts'
import { affectedApplications } from '../advisories/applications/remedy.ts'
import { assess } from '../advisories/assess.ts'
import { only } from '../advisories/findings.ts'
import { isHeld, isUpgradable } from '../advisories/match.ts'
import { listRules } from '../advisories/rules.ts'
import { type Advisory, PackageName } from '../advisories/schemas.ts'
import { byText } from '../advisories/versions.ts'
import { inParallel } from '../batches.ts'
import { listCategories, UNCATEGORISED } from '../categories/categories.ts'
import type { Deps } from '../deps.ts'
import { MotherError } from '../errors.ts'
import { advanceJob } from '../jobs/advance.ts'
import { createJob } from '../jobs/create.ts'
import type { Job, Run } from '../jobs/job.ts'
import { jobView } from '../jobs/read.ts'
import { loadReturn } from '../jobs/return-store.ts'
import { type Runs, readRuns } from '../jobs/runs.ts'
import type { Rollout } from '../jobs/schemas.ts'
import { unstash } from '../jobs/stash.ts'
import { rank } from '../severity.ts'
import { DAY } from '../time.ts'
import { counted } from './digest.ts'
import { getAlerts } from './list.ts'
import type { FixTest, NewFix } from './schemas.ts'

type Plan = FixTest['plan']

const ROLLOUT: Rollout = { canary: 1, batch: '10%', maxFailures: 0 }
const TEST_HOLDS = DAY
const MAX_APPLICATIONS = 3

function wanted({ id, cves, severity }: Advisory, request: NewFix): boolean {
  const name = request.advisory?.toUpperCase()
  if (request.severity && rank(severity) < rank(request.severity)) return false
  return !name || id.toUpperCase() === name || cves.includes(name)
}

async function planFix(deps: Deps, caller: Caller, request: NewFix): Promise<Omit<FixTest, 'job'>> {
  const tenant = caller.tenant.id
  const alerts = await getAlerts(deps, caller, [...new Set(request.alerts)])
  const unfit = alerts.find(({ kind, resolved }) => kind !== 'minion.vulnerable' || resolved)
  if (unfit) {
    const what = unfit.resolved ? 'is resolved' : `is ${unfit.kind}`
    const message = `alert ${unfit.id} ${what}; only an unresolved minion.vulnerable has packages to upgrade`
    throw new MotherError(409, 'nothing_to_fix', message)
  }

  const [rules, categories] = await Promise.all([listRules(deps, tenant), listCategories(deps, tenant)])
  const plan: Plan = {}
  const leftOut: FixTest['leftOut'] = []
  await inParallel(alerts, async ({ minion, category: name }) => {
    const { matches } = await assess(deps, tenant, minion, { rules })
    const category = categories.find((each) => each.name === name) ?? UNCATEGORISED
    const chosen = only(request.advisory ? matches : counted(matches, category), (each) => wanted(each, request))
    const fixable = only(chosen, ({ fixed }) => fixed !== null)
    const applications = affectedApplications(chosen)
    const held = fixable.filter(isHeld).map(({ source }) => source)
    const names = fixable.flatMap((match) => (isUpgradable(match) ? match.packages.map((each) => each.name) : []))
    const packages = [...new Set(names)].filter((each) => PackageName.safeParse(each).success).sort()
    if (packages.length) plan[minion] = packages
    if (held.length) leftOut.push({ minion, reason: `on hold: ${held.slice(0, 10).join(', ')}` })
    else if (!packages.length && !applications.length)
      leftOut.push({ minion, reason: `no fix${request.advisory ? ' for that' : ''} to install` })
    for (const { path, remedy } of applications.slice(0, MAX_APPLICATIONS)) {
      leftOut.push({ minion, reason: `${path} is an application, which no fix upgrades. ${remedy}` })
    }
  })
  return { plan, leftOut: leftOut.sort((a, b) => byText(a.minion, b.minion)) }
}

/** Each minion is told its own packages alone. The job shows those that all of them share. */
function upgrade(
  deps: Deps,
  caller: Caller,
  plan: Plan,
  idempotencyKey: string | undefined,
  tested?: { jid: string; rollout: Rollout },
): Promise<Job> {
  const lists = Object.entries(plan).sort(([a], [b]) => (a < b ? -1 : 1))
  const pkgs = lists.map(([, names]) => names).reduce((a, b) => a.filter((name) => b.includes(name)))
  return createJob(
    deps,
    caller,
    {
      tgt: lists.map(([id]) => id),
      tgtType: 'list',
      fun: 'state.single',
      arg: ['pkg.latest'],
      kwarg: { name: 'mother-alert-fix', pkgs, refresh: true, only_upgrade: true, test: !tested },
      metadata: { fix: tested?.jid ?? 'test' },
      rollout: tested?.rollout,
      each: Object.fromEntries(lists.map(([id, names]) => [id, { pkgs: names }])),
      purpose:
        tested && ((jid) => ({ type: 'alert.fix', by: caller, subject: jid, detail: { test: tested.jid, plan } })),
    },
    idempotencyKey,
  )
}

export async function testFix(deps: Deps, caller: Caller, request: NewFix, idempotencyKey?: string): Promise<FixTest> {
  const { plan, leftOut } = await planFix(deps, caller, request)
  if (Object.keys(plan).length === 0) {
    const why = leftOut.slice(0, 5).map(({ minion, reason }) => `${minion}: ${reason}`)
    throw new MotherError(409, 'nothing_to_fix', `there is nothing to upgrade (${why.join('; ')})`, { leftOut })
  }
  return { job: jobView(await upgrade(deps, caller, plan, idempotencyKey)), plan, leftOut }
}

/** In a test run, a state that has nothing to change has the result `True`, and one that has, `None`. */
async function wouldUpgrade(deps: Deps, tenant: string, run: Run | undefined): Promise<boolean> {
  const states = Object.values((run?.value && (await loadReturn(deps, tenant, run.value))) ?? {})
  return states.length === 0 || states.some((state) => state?.result !== true)
}

/** Gives the plan for the minions on which a finished test run succeeded and found something to upgrade. */
export async function testedPlan(deps: Deps, test: Job): Promise<Plan> {
  const refuse = (why: string): MotherError => new MotherError(409, 'fix_not_tested', `job ${test.jid} ${why}`)
  const order = test.order && (await unstash(deps, test.tenant, test.order))
  if (!order?.each || order.metadata?.fix !== 'test')
    throw refuse('is not the test run of a fix; use `mother alert fix`')
  if (deps.now() - test.createdAt > TEST_HOLDS) throw refuse('is more than a day old; test the fix again')
  const runs: Runs = new Map()
  const { job } = await advanceJob(deps, test, runs)
  if (job.verdict === 'running') throw refuse('is still running; wait for it first')
  if (job.stopped) throw refuse('was cancelled; test the fix again')

  await readRuns(deps, job, await unstash(deps, job.tenant, job.targets), runs)
  const passed = Object.entries(order.each).filter(
    ([id]) => runs.get(id)?.status === 'succeeded' && !runs.get(id)?.late,
  )
  if (passed.length === 0) throw refuse(`succeeded on no minion; see \`mother job show ${test.jid}\``)
  const upgrades = await inParallel(passed, ([id]) => wouldUpgrade(deps, job.tenant, runs.get(id)))
  return Object.fromEntries(passed.filter((_, at) => upgrades[at]).map(([id, { pkgs }]) => [id, pkgs as string[]]))
}

/** Rolls out the plan that a test run has proved. Asking again gives the same job. */
export async function applyFix(deps: Deps, caller: Caller, test: Job, rollout?: Rollout): Promise<Job> {
  const plan = await testedPlan(deps, test)
  if (Object.keys(plan).length === 0) {
    const message = "the minions' repositories offer nothing newer; check their sources, or try later"
    throw new MotherError(409, 'nothing_to_fix', message)
  }
  return upgrade(deps, caller, plan, `fix ${test.jid}`, { jid: test.jid, rollout: { ...ROLLOUT, ...rollout } })
}
