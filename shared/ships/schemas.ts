import * as z from 'zod'
import { Jid, NewJob, Verdict } from '../jobs/schemas.ts'
import { Change, releaseId, releaseMessage } from '../releases/schemas.ts'
import { environmentName, PageQuery, Time } from '../schemas.ts'

export const NewPlan = z
  .strictObject({
    environment: environmentName,
    release: releaseId.describe("An uploaded push of this key's, which stays a draft; or an existing release"),
    message: releaseMessage.optional().describe("The draft's"),
    target: z
      .strictObject({ tgt: NewJob.shape.tgt, tgtType: NewJob.shape.tgtType })
      .optional()
      .describe('Only these of the minions that read the environment'),
    apply: z.boolean().default(false).describe('Apply it to `target` for real. The environment does not move'),
  })
  .meta({ example: { environment: 'base', release: 'k3j5x7qa2mzd' } })
export type NewPlan = z.infer<typeof NewPlan>

export const NewShip = z
  .strictObject({
    plan: Jid,
    force: z.boolean().default(false).describe("Ship although the plan's test run failed"),
  })
  .meta({ example: { plan: '20260131093000123456' } })
export type NewShip = z.infer<typeof NewShip>

const StateChange = z.object({
  id: z.string(),
  function: z.string().meta({ example: 'file.managed' }),
  name: z.string(),
  failed: z.boolean(),
  detail: z.string().describe('Its changes or why it failed, in lines, with secrets masked'),
})
export type StateChange = z.infer<typeof StateChange>

export const Group = z
  .object({
    minions: z.array(z.string()).describe('Those whose outcome is the same'),
    status: z.enum(['failed', 'absent', 'changed', 'unchanged']).describe('`absent`: the job did not run'),
    errors: z
      .array(z.string())
      .describe('What went wrong outside any state: a render, a check, or reaching the minion'),
    states: z.array(StateChange).describe('Those that failed, then those that change'),
    moreStates: z.int().describe('How many are left out'),
  })
  .meta({ id: 'MinionGroup' })
export type Group = z.infer<typeof Group>

const Grant = z.object({ text: z.string(), minions: z.array(z.string()) })
export type Grant = z.infer<typeof Grant>

const common = {
  id: Jid,
  environment: z.string(),
  release: releaseId,
  previous: releaseId.nullable().describe("The environment's release when the plan was made"),
  message: z.string().nullable(),
  user: z.string(),
  verdict: Verdict,
  createdAt: Time,
  finishedAt: Time.nullable(),
}

const detail = {
  withheld: z.boolean().describe('The key may not push to the environment, so the lists are empty'),
  cursor: z.string(),
}

export const PlanView = z
  .object({
    ...common,
    apply: z.boolean(),
    targeted: z.boolean(),
    total: z.int(),
    counts: z.partialRecord(Group.shape.status, z.int()),
  })
  .meta({ id: 'Plan' })
export type PlanView = z.infer<typeof PlanView>

export const PlanDetail = PlanView.extend({
  ...detail,
  grants: z.array(Grant).describe('The access that it gives'),
  groups: z.array(Group),
  changes: z.array(Change).describe('The files that differ from the release that a ship would go back to'),
  warnings: z.array(z.string()),
  shipped: z.boolean().describe('There is a ship with the same id'),
})
export type PlanDetail = z.infer<typeof PlanDetail>

export const ShipStatus = z
  .enum([
    ...['waiting', 'applying', 'checking', 'shipped', 'unchecked', 'unhealthy', 'away', 'gone'],
    ...['failed', 'restoring', 'restored', 'not-restored', 'untouched'],
  ] as const)
  .describe(
    '`unhealthy`: a check fails that also failed before. `gone`: it no longer reads the environment. `untouched`: the ship ended before its turn',
  )
export type ShipStatus = z.infer<typeof ShipStatus>

export const ShipStep = z.object({
  kind: z.enum(['check-before', 'apply', 'check', 'restore', 'check-restored']),
  jid: Jid,
  total: z.int(),
  batch: z.int().optional().describe('From 0, which is the canary'),
  startedAt: Time,
})
export type ShipStep = z.infer<typeof ShipStep>

export const ShipView = z
  .object({
    ...common,
    counts: z.partialRecord(ShipStatus, z.int()),
    cause: z.string().nullable().describe('Why it stopped'),
    summary: z.string().nullable().describe('How it ended'),
  })
  .meta({ id: 'Ship' })
export type ShipView = z.infer<typeof ShipView>

export const ShipDetail = ShipView.extend({
  ...detail,
  steps: z.array(ShipStep).describe('The jobs so far'),
  failures: z.array(Group).describe('What stopped it'),
  restoreFailures: z.array(Group).describe('What went wrong in going back'),
  grants: z.array(Grant).describe('The access that going back gave'),
  minions: z.array(z.object({ id: z.string(), status: ShipStatus, note: z.string().optional() })),
  warnings: z.array(z.string()),
})
export type ShipDetail = z.infer<typeof ShipDetail>

export const ShipsQuery = PageQuery.extend({ environment: environmentName.optional() })
export type ShipsQuery = z.infer<typeof ShipsQuery>
