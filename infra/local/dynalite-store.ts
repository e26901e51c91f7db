/** dynalite's own checks and actions on disk. It checks no credentials, so it gets no socket that another user could reach. */
import { createRequire } from 'node:module'
import { Stream } from 'node:stream'
import { type Callback, create, type Store } from 'dynalite/db/index.js'
import { messageOf } from '../../shared/errors.ts'
import type { WriteGuard } from './write-guard.ts'

export interface DynaliteStore {
  /** Answers one operation of DynamoDB's JSON protocol. */
  answer(operation: string, request: unknown): Promise<{ statusCode: number; body: unknown }>
  close(): Promise<void>
}

type Action = (store: Store, data: unknown, done: Callback<unknown>) => void

interface Rules {
  types: unknown
  custom: unknown
}

interface Validations {
  checkTypes(data: unknown, types: unknown): unknown
  checkValidations(data: unknown, types: unknown, custom: unknown, store: Store): void
}

const BATCH_ITEMS = 1000
const BATCH_BYTES = 2 ** 17

const load = createRequire(import.meta.url)
const validations: Validations = load('dynalite/validations/index.js')
const operations = new Map<string, { rules: Rules; action: Action }>()

function operationNamed(name: string): { rules: Rules; action: Action } {
  const file = `${name.charAt(0).toLowerCase()}${name.slice(1)}.js`
  const found = operations.get(name) ?? {
    rules: load(`dynalite/validations/${file}`),
    action: load(`dynalite/actions/${file}`),
  }
  operations.set(name, found)
  return found
}

export async function openDynalite(path: string, guard?: WriteGuard): Promise<DynaliteStore> {
  const store = create({ path, createTableMs: 0 })
  readRangesInBatches(store)
  guard?.watch(store.db)
  readWithoutThreads(store)
  rememberTables(store)
  // Left to open by itself, it would only say at its first use that it is closed.
  await store.db.open().catch((error) => {
    const remedy = 'if its disk is full, make room and start Mother again'
    throw new Error(`cannot open the data folder's table, ${path} (${messageOf(error.cause ?? error)}); ${remedy}`)
  })
  const underWay = new Set<Promise<unknown>>()
  let closed = false

  return {
    async answer(operation, request) {
      if (closed) throw new Error('the service has stopped')
      const { rules, action } = operationNamed(operation)
      const acting = new Promise((resolve, reject) => {
        const data = validations.checkTypes(request, rules.types)
        validations.checkValidations(data, rules.types, rules.custom, store)
        action(store, data, (error, body) => (error ? reject(error) : resolve(body)))
      })
      underWay.add(acting)
      try {
        return { statusCode: 200, body: await acting }
      } catch (error) {
        const { statusCode, body } = error as { statusCode?: number; body?: unknown }
        if (!statusCode) throw error
        return { statusCode, body }
      } finally {
        underWay.delete(acting)
      }
    },
    async close() {
      closed = true
      await Promise.allSettled(underWay)
      await store.db.close()
    },
  }
}

/** dynalite 4.0.0 streams a range item by item, and never closes its iterator, which then keeps about 12 KB. */
function readRangesInBatches({ db }: Store): void {
  db.createValueStream = (range) => {
    let wanted = true
    const destroy = (): void => {
      wanted = false
    }
    const stream = Object.assign(new Stream(), { destroy })

    async function read(): Promise<void> {
      const iterator = db.values({ ...range, highWaterMarkBytes: BATCH_BYTES })
      try {
        while (wanted) {
          const items = await iterator.nextv(BATCH_ITEMS)
          if (items.length === 0) return
          for (const item of items) if (wanted) stream.emit('data', item)
        }
      } finally {
        await iterator.close()
      }
    }
    read()
      .then(() => stream.emit('end'))
      .catch((error) => stream.emit('error', error))
    return stream
  }
}

/** Handing the read of one key to another thread takes several times as long as the read. */
function readWithoutThreads({ db }: Store): void {
  db._get = db._getSync
}

/** dynalite reads a table's definition again for every key. Ours never changes once it is active. */
function rememberTables(store: Store): void {
  const { getTable } = store
  const active = new Map<string, object>()
  store.getTable = (name, ...rest) => {
    if (rest.length === 2) return getTable(name, ...rest)
    const [done] = rest
    if (active.has(name)) return done(null, active.get(name))
    getTable(name, (error, table) => {
      if (!error && table) active.set(name, table)
      done(error, table)
    })
  }
}
