/** Addresses to which nothing is sent. They hold for every tenant, as all share the sender's good name. */

import type { Deps } from '../deps.ts'
import type { Item, Key } from '../platform/items.ts'
import { systemKey } from '../platform/layout.ts'
import { DAY } from '../time.ts'
import { addressId } from './address.ts'

export interface Suppression extends Item {
  reason: 'bounced' | 'complained'
  at: number
}

/** A mailbox that was missing may be made later. A complaint stands until the operator lifts it. */
const BOUNCE_HOLDS = 30 * DAY

export const suppressionKey = (address: string): Key<Suppression> => systemKey('suppressions', addressId(address))

export async function suppress(deps: Deps, address: string, reason: Suppression['reason']): Promise<void> {
  const [key, at] = [suppressionKey(address), deps.now()]
  const expiresAt = reason === 'bounced' ? at + BOUNCE_HOLDS : undefined
  await deps.table.mutate(key, (before) =>
    before?.reason === 'complained' ? undefined : { ...key, reason, at, expiresAt },
  )
}
