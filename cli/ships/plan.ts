import { randomUUID } from 'node:crypto'
import type { Client } from '../../functions/api/client.ts'
import type { Verdict } from '../../shared/jobs/schemas.ts'
import type { NewPlan, PlanDetail } from '../../shared/ships/schemas.ts'
import { counted } from '../../shared/wording.ts'
import type { JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { CliError, EXIT } from '../errors.ts'
import { note, print } from '../print.ts'
import { messageLine, type PushOptions, pushProject } from '../project/push.ts'
import { progressLine } from '../project/report.ts'
import { environmentOf, releaseOf } from '../releases/find.ts'
import { planMarkdown } from './markdown.ts'
import { planText } from './text.ts'

export interface PlanOptions extends PushOptions, JsonOption {
  release?: string
  target?: string
  apply?: boolean
  markdown?: boolean
}

export const EXIT_CODES: Record<Verdict, number> = {
  succeeded: EXIT.ok,
  failed: EXIT.failed,
  incomplete: EXIT.incomplete,
  running: EXIT.incomplete,
}

function targetOf(text: string): NewPlan['target'] {
  const isIds = /^[\w.-]+(\s*,\s*[\w.-]+)*$/.test(text.trim())
  return isIds ? { tgt: text.trim().split(/\s*,\s*/), tgtType: 'list' } : { tgt: text, tgtType: 'compound' }
}

async function upload(client: Client, dir: string, options: PlanOptions) {
  if (options.release) {
    return {
      environment: await environmentOf(dir, options.env),
      release: await releaseOf(client, options.release),
      warnings: [],
    }
  }
  const progress = progressLine(process.stderr)
  const { environment, release, warnings } = await pushProject(client, dir, {
    ...options,
    draft: true,
    onProgress: progress.show,
  }).finally(progress.clear)
  return { environment, release: release as string, warnings }
}

/** Uploads the folder as a draft, unless a release is named, and waits for the plan's report. */
export async function makePlan(client: Client, dir: string, options: PlanOptions): Promise<PlanDetail> {
  const { environment, release, warnings } = await upload(client, dir, options)
  const target = options.target === undefined ? undefined : targetOf(options.target)
  const body = { environment, release, target, apply: options.apply, message: messageLine(options.message) }
  let plan = await client.call('POST /v1/plans', { body, headers: { 'idempotency-key': randomUUID() } })
  for (const warning of new Set([...warnings, ...plan.warnings])) note(`warning: ${warning}`)
  note(`${plan.apply ? 'Applying to' : 'Test run on'} ${counted(plan.total, 'minion')} of ${environment}…`)
  while (plan.verdict === 'running') {
    plan = await client.call('GET /v1/plans/{id}', { params: { id: plan.id }, query: { wait: 20 } })
  }
  return plan
}

/** Gives the exit code. */
export async function plan(dir: string | undefined, options: PlanOptions): Promise<number> {
  if (options.apply && !options.target) {
    throw new CliError('--apply needs --target; to apply a change everywhere, use `mother ship`', EXIT.usage)
  }
  const report = await makePlan(api(dir ?? options.states?.[0]), dir ?? '.', options)
  print(options, report, () => (options.markdown ? planMarkdown(report) : planText(report)))
  return EXIT_CODES[report.verdict]
}
