import { ApiError, type Client } from '../../functions/api/client.ts'
import type { PlanDetail, ShipDetail } from '../../shared/ships/schemas.ts'
import { stepTitle } from '../../shared/ships/wording.ts'
import { counted } from '../../shared/wording.ts'
import { api } from '../connection.ts'
import { CliError, EXIT, exitCodeOf } from '../errors.ts'
import { interruption } from '../interruption.ts'
import { note, print } from '../print.ts'
import { confirm } from '../prompt.ts'
import { environmentOf } from '../releases/find.ts'
import { EXIT_CODES, makePlan, type PlanOptions } from './plan.ts'
import { planText, shipText } from './text.ts'

interface ShipOptions extends PlanOptions {
  yes?: boolean
  force?: boolean
  watch?: boolean
  cancel?: boolean
}

/** Of each state's changes, the question shows so many lines. `mother plan` shows more. */
const BRIEF = 8

async function latestIn(client: Client, environment: string) {
  for await (const ship of client.items('GET /v1/ships', { query: { environment, limit: 20 } })) return ship
  return undefined
}

/** Ctrl-C ends only the wait. */
async function follow(client: Client, start: ShipDetail, options: ShipOptions, plan?: PlanDetail): Promise<number> {
  const signal = interruption()
  let ship = start
  let told = 0
  const tell = () => {
    for (const step of ship.steps.slice(told)) note(`${stepTitle(step)}…`)
    told = ship.steps.length
  }
  let code: number | undefined
  try {
    while (ship.verdict === 'running') {
      tell()
      ship = await client.call('GET /v1/ships/{id}', {
        params: { id: ship.id },
        query: { wait: 20, cursor: ship.cursor },
        signal,
      })
    }
  } catch (error) {
    if (!signal.aborted && !(error instanceof ApiError)) throw error
    if (!signal.aborted) note(`error: ${(error as ApiError).message}`)
    code = signal.aborted ? EXIT.incomplete : exitCodeOf(error)
  }
  for (const warning of ship.warnings.filter((each) => !plan?.warnings.includes(each))) note(`warning: ${warning}`)
  report(options, { ...ship, plan }, shipText(ship))
  return code ?? EXIT_CODES[ship.verdict]
}

/** A pipeline that reads the document still has the cause in its log. */
function report(options: ShipOptions, document: object, text: string): void {
  if (options.json) note(text)
  print(options, document, () => text)
}

async function attach(client: Client, environment: string, options: ShipOptions): Promise<number> {
  const latest = await latestIn(client, environment)
  if (!latest || (options.cancel && latest.verdict !== 'running')) {
    throw new CliError(`no ship is under way in ${environment}; name another environment with --env`)
  }
  const params = { id: latest.id }
  if (options.cancel) await client.call('POST /v1/ships/{id}/cancel', { params, retry: true })
  return follow(client, await client.call('GET /v1/ships/{id}', { params }), options)
}

/** Gives the exit code. The plan and the progress go to standard error, so the output starts with the outcome. */
export async function ship(dir: string | undefined, options: ShipOptions): Promise<number> {
  const client = api(dir ?? options.states?.[0])
  if (options.watch || options.cancel) return attach(client, await environmentOf(dir ?? '.', options.env), options)

  const plan = await makePlan(client, dir ?? '.', options)
  const { environment, release, total, verdict } = plan
  if ((verdict === 'failed' && !options.force) || plan.counts.absent === total) {
    const remedy =
      verdict === 'failed'
        ? 'Mend what failed; if it fails only in a test run, pass --force.'
        : 'No minion could be reached.'
    report(
      options,
      { environment, release, verdict: 'failed', plan },
      `${planText(plan)}\nNothing was shipped. ${remedy}`,
    )
    return EXIT.failed
  }
  note(planText(plan, BRIEF))
  const access = plan.grants.length ? ' It grants access, as shown first.' : ''
  await confirm(`Ship release ${release} to ${counted(total, 'minion')} of ${environment}?${access}`, options)
  const started = await client.call('POST /v1/ships', { body: { plan: plan.id, force: options.force }, retry: true })
  return follow(client, started, options, plan)
}
