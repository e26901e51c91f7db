/** What a minion last said of its checks. It decides what is a lasting failure, and reports only changes. */

import * as z from 'zod'
import type { Deps } from '../deps.ts'
import { mutateWith } from '../occurrences/record.ts'
import type { Item, Key } from '../platform/items.ts'
import { itemKey } from '../platform/layout.ts'
import { Time } from '../schemas.ts'
import { iso } from '../time.ts'
import type { Minion, MinionCaller } from './minion.ts'

const MAX_CHECKS = 100

const Reported = z.object({
  name: z
    .string()
    .regex(/^[A-Za-z0-9][\w.@-]{0,99}$/)
    .meta({ example: 'site-answers' }),
  kind: z.enum(['http', 'unit', 'certificate', 'disk', 'command']),
  status: z
    .enum(['passing', 'failing', 'pending'])
    .describe('A blip leaves it `passing`. It is `pending` until it has passed, or has failed for long enough'),
  reason: z
    .string()
    .regex(/^[ -~]{1,200}$/)
    .nullable()
    .meta({ example: 'answered 502, not 200-399', description: 'Why it began to fail. It holds no secret' }),
})

export const CheckReport = z
  .object({ checks: z.array(Reported).max(MAX_CHECKS) })
  .meta({ example: { checks: [{ name: 'nginx-runs', kind: 'unit', status: 'passing', reason: null }] } })
export type CheckReport = z.infer<typeof CheckReport>

export const CheckView = Reported.extend({ since: Time.describe('When this status was reported') }).meta({
  id: 'Check',
})
export type CheckView = z.infer<typeof CheckView>

export interface StoredChecks extends Item {
  checks: CheckView[]
  /** Identifies the machine that reported them, as several may have held the id in turn. */
  enrolledAt: number
}

export const checksKey = (tenant: string, id: string): Key<StoredChecks> => itemKey(tenant, 'checks', id)

export const checksOf = (minion: Minion, stored: StoredChecks | undefined): CheckView[] =>
  stored?.enrolledAt === minion.enrolledAt ? stored.checks : []

/** Replaces all that was known. A repeat writes nothing. */
export async function reportChecks(deps: Deps, { tenant, minion }: MinionCaller, report: CheckReport): Promise<void> {
  const key = checksKey(tenant.id, minion.id)
  await mutateWith(deps, key, (stored, tell) => {
    const before = checksOf(minion, stored)
    const checks = report.checks.map(({ name, kind, status, reason }) => {
      const same = before.find((each) => each.name === name && each.status === status)
      return { name, kind, status, reason, since: same?.since ?? iso(deps.now()) }
    })
    if (JSON.stringify(checks) === JSON.stringify(before)) return undefined
    tell({ type: 'minion.checks', tenant, minionId: minion.id })
    return { ...key, checks, enrolledAt: minion.enrolledAt }
  })
}

/** The failing ones come first. */
export async function listChecks(deps: Deps, tenant: string, minion: Minion): Promise<CheckView[]> {
  const checks = checksOf(minion, await deps.table.get(checksKey(tenant, minion.id)))
  return checks.toSorted((a, b) => Number(b.status === 'failing') - Number(a.status === 'failing'))
}
