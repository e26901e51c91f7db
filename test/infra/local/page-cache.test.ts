import Writer from 'libsql/promise'
import { expect, it, onTestFinished, vi } from 'vitest'
import { openDataFolder } from '../../../infra/local/data-folder.ts'
import { SqliteStore } from '../../../infra/local/table.ts'
import { scratch } from './support.ts'

const row = (sk, more = {}) => ({ pk: 'p', sk: `${sk}`, v: 1, rev: 'r', data: '{}', ...more })
const put = (sk, more = {}) => ({ type: 'put', row: row(sk, more) })

/** A store that has kept the page of a long partition. */
async function warm() {
  const { database, close } = await openDataFolder(scratch())
  onTestFinished(close)
  const store = await SqliteStore.open(database)
  await store.writeMany(Array.from({ length: 150 }, (_, at) => put(at, { ttl: at + 1, due: '0', dueAt: 1 })))
  const before = await store.query('p', {})
  const uncached = async (query = {}) => (await SqliteStore.open(database)).query('p', query)
  return { store, database, before, uncached }
}

it('reads a long page once, whatever is written elsewhere', async () => {
  const { store, database, before } = await warm()
  await store.write(put('a', { pk: 'other' }))
  const read = vi.spyOn(database, 'read')

  expect(await store.query('p', {})).toEqual(before)
  expect(read).not.toHaveBeenCalled()
})

it.each([{ prefix: '1' }, { after: '0' }, { descending: true }, { limit: 120 }])('keeps %j apart', async (query) => {
  const { store, before, uncached } = await warm()
  const page = await store.query('p', query)

  expect(page).toEqual(await uncached(query))
  expect(page).not.toEqual(before)
})

it.each(
  Object.entries({
    put: (store) => store.write(put(7, { data: '{"a":1}' })),
    delete: (store) => store.write({ type: 'delete', row: row(7) }),
    batch: (store) => store.writeMany([put('a', { pk: 'other' }), put('a')]),
    commit: (store) => store.commit([put('a', { pk: 'other' }), put('a')]),
    count: (store) => store.add({ type: 'add', row: { pk: 'p', sk: 'n' }, amount: 1 }),
    lease: (store) => store.lease(row(7), 1, 2),
    expiry: (store) => store.deleteExpired(10_000),
  }),
)('shows a %s at once', async (_, write) => {
  const { store, before, uncached } = await warm()

  await write(store)

  const after = await store.query('p', {})
  expect(after).toEqual(await uncached())
  expect(after).not.toEqual(before)
})

it('does not keep a page that was read while a write was being flushed', async () => {
  const { store, before } = await warm()
  const real = Writer.prototype.exec
  let flush: () => void
  const exec = vi.spyOn(Writer.prototype, 'exec').mockImplementationOnce(function (sql) {
    return new Promise((resolve) => {
      flush = () => resolve(real.call(this, sql))
    })
  })
  onTestFinished(() => exec.mockRestore())
  const written = store.write(put('a'))
  await expect.poll(() => flush).toBeDefined()

  expect(await store.query('p', {})).toEqual(before)
  flush()
  await written
  expect((await store.query('p', {})).rows).toHaveLength(151)
})
