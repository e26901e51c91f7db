/** The embedded service in a process of its own, counting what it uses. Its parent asks for the counts. */
import { startEmbedded } from '../../infra/local/stack.ts'
import type { Deps } from '../../shared/deps.ts'
import { keyText } from '../../shared/platform/items.ts'
import type { Change, TableStore } from '../../shared/platform/table-store.ts'
import { AWS_SETTINGS } from '../cost/aws-settings.ts'
import { Capacity, readUnits } from '../cost/capacity.ts'

export interface Units {
  readUnits: number
  writeUnits: number
  tableCalls: number
  queued: number
  rings: number
  /** Units by partition key. */
  reads: Record<string, number>
  writes: Record<string, number>
}

const none = () => ({ readUnits: 0, writeUnits: 0, tableCalls: 0, queued: 0, rings: 0, reads: {}, writes: {} })
let counts: Units = none()
let cpu = process.cpuUsage()
const capacity = new Capacity()

function record(kind: 'reads' | 'writes', used: [pk: string, units: number][]): void {
  counts.tableCalls++
  for (const [pk, units] of used) {
    counts[kind === 'reads' ? 'readUnits' : 'writeUnits'] += units
    counts[kind][pk] = (counts[kind][pk] ?? 0) + units
  }
}

/** The sweeper runs by the clock, whatever the work, so its pulse, its index and its leases are not counted. */
const isPulse = ({ sk }: { sk: string }): boolean => sk === 'pulse'

function written(changes: Change[], applied: boolean, times = 1): void {
  if (changes.some(({ row }) => isPulse(row))) return
  const unitsOf = (change: Change): number => {
    const row = change.type === 'put' ? change.row : undefined
    return capacity.write(change.row, row, applied && (!!row || change.type === 'delete'), times)
  }
  record(
    'writes',
    changes.map((change) => [change.row.pk, unitsOf(change)]),
  )
}

/** Counts the units that DynamoDB would bill for each of the store's calls. */
function meter(store: TableStore): void {
  function after<Name extends Exclude<keyof TableStore, 'due'>>(
    name: Name,
    count: (result: Awaited<ReturnType<TableStore[Name]>>, ...args: Parameters<TableStore[Name]>) => void,
  ): void {
    const method = store[name]
    const counted = async (...args: Parameters<TableStore[Name]>) => {
      const result = await Reflect.apply(method, store, args)
      count(result, ...args)
      return result
    }
    Object.assign(store, { [name]: counted })
  }

  after('get', (rows, keys) => {
    const found = new Map(rows.map((row) => [keyText(row), [row]]))
    const used = keys.map((key): [string, number] => [key.pk, readUnits(found.get(keyText(key)) ?? [])])
    if (!keys.some(isPulse)) record('reads', used)
  })
  after('query', ({ rows }, pk) => record('reads', [[pk, readUnits(rows)]]))
  after('write', (applied, change) => written([change], applied))
  after('writeMany', (_, changes) => written(changes, true))
  after('commit', (refused, changes) => written(changes, refused.length === 0, 2))
  after('add', (_, change) => written([change], false, change.ttl === undefined ? 2 : 1))
}

function counting(deps: Deps): Deps {
  const send: Deps['queue']['send'] = (messages, delay) => {
    counts.queued += messages.length
    return deps.queue.send(messages, delay)
  }
  const ring = (thing: string, ticket?: string): Promise<void> => {
    counts.rings++
    return deps.broker.ring(thing, ticket)
  }
  return { ...deps, queue: { send }, broker: { ...deps.broker, ring } }
}

const [dataDir = ''] = process.argv.slice(2)
const service = await startEmbedded({ dataDir, wrap: counting, settings: AWS_SETTINGS })
meter(service.store)

process.on('message', () => {
  const { user, system } = process.cpuUsage(cpu)
  process.send?.({ units: counts, cpuMs: (user + system) / 1000, mib: process.memoryUsage.rss() / 2 ** 20 })
  counts = none()
  cpu = process.cpuUsage()
})
process.on('disconnect', () => service.stop().then(() => process.exit()))
process.send?.({ url: service.url, operatorKey: service.operatorKey })
