/** The sides, with the same minions on each. */
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { inParallel } from '../../shared/batches.ts'
import type { SaltVersion } from '../../test/support/salt.ts'
import { startMother } from './mother.ts'
import { writeProject } from './project.ts'
import { startSalt } from './salt.ts'
import type { Setting, Side } from './side.ts'

export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url))
export const GONE = 'gone'
/** Mother gives up at once on a minion that has been away for a minute. */
const LONG_GONE_MS = 62_000
/** For a new minion's own upkeep, such as its first report of packages. */
const SETTLE_MS = 3000

export class Fleet {
  ids: string[] = []
  private goneAt: number | undefined

  private constructor(
    readonly setting: Setting,
    /** Salt, this checkout, and then any released Mother. */
    readonly sides: Side[],
  ) {}

  static async start(dir: string, salt: SaltVersion, reactor: boolean, released?: string): Promise<Fleet> {
    const setting = { dir, salt, reactor, project: await writeProject(dir, reactor) }
    const sides = await Promise.all([
      startSalt({ ...setting, dir: join(dir, 'salt') }),
      startMother({ ...setting, dir: join(dir, 'mother') }, 'Mother', CHECKOUT),
      ...(released ? [startMother({ ...setting, dir: join(dir, 'released') }, 'Released', released)] : []),
    ])
    return new Fleet(setting, sides)
  }

  /** The ids of this many running minions. */
  async take(count: number): Promise<string[]> {
    const added = Array.from({ length: count }, (_, at) => `minion-${at + 1}`).slice(this.ids.length)
    if (added.length > 0) {
      const starts = added.flatMap((id) => this.sides.map((side) => () => side.join(id)))
      await inParallel(starts, (start) => start(), 6)
      this.ids.push(...added)
      await sleep(SETTLE_MS)
    }
    return this.ids.slice(0, count)
  }

  /** Leaves each side with an accepted minion that is dead. */
  async loseOne(): Promise<void> {
    if (this.goneAt !== undefined) return
    await Promise.all(this.sides.map(async (side) => (await side.join(GONE)).kill()))
    this.goneAt = Date.now()
  }

  async untilLongGone(): Promise<void> {
    await this.loseOne()
    await sleep(Math.max(0, (this.goneAt ?? 0) + LONG_GONE_MS - Date.now()))
  }
}
