import { assess } from '../advisories/assess.ts'
import { listRules } from '../advisories/rules.ts'
import { inParallel } from '../batches.ts'
import { listCategories, UNCATEGORISED } from '../categories/categories.ts'
import type { Minion } from '../minions/minion.ts'
import { ownerOf, shardsOf } from '../platform/layout.ts'
import { queueTask, type Task } from '../platform/tasks.ts'
import { digestOf, fingerprintOf } from './digest.ts'
import type { Review } from './review-request.ts'
import { newLook, watchKey } from './watch.ts'

/** One step stays well inside the worker's timeout; the next is queued. */
const STEP = 200

export const reviewTask: Task<Review> = async (deps, review) => {
  const tenant = ownerOf(review)
  const [page, rules, categories] = await Promise.all([
    deps.table.page(shardsOf(tenant, 'minions'), { after: review.after, limit: STEP }),
    listRules(deps, tenant),
    listCategories(deps, tenant),
  ])

  const { registries = [] } = review
  const rematch = review.packages || registries.length > 0

  async function isOutdated(minion: Minion): Promise<boolean> {
    if (review.categories.includes(minion.category ?? '')) return true
    if (!rematch) return false
    const { assessed, reassess, due } = (await deps.table.get(watchKey(tenant, minion.id))) ?? {}
    // An evaluation that is under way may have read the old advisories.
    if (!assessed || reassess || (due?.at ?? 0) <= deps.now()) return true
    if (!review.packages && !registries.some((each) => assessed.ecosystems?.includes(each))) return false
    const category = categories.find(({ name }) => name === minion.category) ?? UNCATEGORISED
    const assessment = await assess(deps, tenant, minion.id, { os: assessed.os, rules })
    return fingerprintOf(digestOf(assessment, category)) !== assessed.digest
  }

  await inParallel(
    page.items.filter(({ status }) => status === 'accepted'),
    async (minion) => {
      if (!(await isOutdated(minion))) return
      const { update, change } = newLook(deps, tenant, minion.id, rematch ? { reassess: true } : {})
      await queueTask(deps, await deps.table.mutate(update, change))
    },
    8,
  )
  // Either write fails if another review was asked for meanwhile, and that one starts over.
  if (!page.next) await deps.table.remove(review)
  else
    await queueTask(
      deps,
      await deps.table.replace({ ...review, after: page.next, due: { task: 'review', at: deps.now() } }),
    )
}
