import Writer from 'libsql/promise'
import { expect, it, onTestFinished, vi } from 'vitest'
import { openDataFolder } from '../../../infra/local/data-folder.ts'
import { SqliteStore } from '../../../infra/local/table.ts'
import { Table } from '../../../shared/platform/table.ts'
import { scratch } from './support.ts'

const PK = 't#aaaaaaaaaaaa#minions#0'
const row = (sk, more = {}) => ({ pk: PK, sk: `${sk}`, v: 1, rev: 'r', data: '{}', ...more })
const put = (sk, more = {}) => ({ type: 'put', row: row(sk, more) })

/** A store that has kept the page of a long partition, and one of its rows. */
async function warm() {
  const { database, close } = await openDataFolder(scratch())
  onTestFinished(close)
  const store = await SqliteStore.open(database)
  await store.writeMany(Array.from({ length: 150 }, (_, at) => put(at, { ttl: at + 1, due: '0', dueAt: 1 })))
  const before = await store.query(PK, {})
  const [seventh] = await store.get([row(7)])
  const uncached = async (query = {}) => (await SqliteStore.open(database)).query(PK, query)
  return { store, database, before, seventh, uncached }
}

it('reads a long page and a minion once, whatever is written elsewhere', async () => {
  const { store, database, before, seventh } = await warm()
  await store.write(put('a', { pk: 'other' }))
  const read = vi.spyOn(database, 'read')

  expect(await store.query(PK, {})).toEqual(before)
  expect(await store.get([row(7)])).toEqual([seventh])
  expect(read).not.toHaveBeenCalled()
})

it("lets go of old jobs' rows though nobody asks for them, and keeps minions", async () => {
  const { store, database } = await warm()
  const runs = (job) => Array.from({ length: 20 }, (_, at) => put(`${job} ${at}`, { pk: 't#aaaaaaaaaaaa#runs#0' }))
  const now = vi.spyOn(performance, 'now')
  onTestFinished(() => now.mockRestore())
  const began = performance.now()
  const held = []

  for (let minute = 1; minute <= 3; minute++) {
    now.mockReturnValue(began + minute * 60_000)
    await store.writeMany(runs(minute))
    held.push(store.cache.rows.size)
  }

  expect(held).toEqual([170, 170, 170])
  const read = vi.spyOn(database, 'read')
  await store.get([row(7), runs(3)[0].row])
  expect(read).not.toHaveBeenCalled()
  expect(await store.get([runs(1)[0].row])).toMatchObject([runs(1)[0].row])
})

it('holds only the latest pages of a reader that follows the event feed', async () => {
  const { store } = await warm()
  const pk = 't#aaaaaaaaaaaa#deferrals#0'
  const now = vi.spyOn(performance, 'now')
  onTestFinished(() => now.mockRestore())

  for (let second = 1; second <= 300; second++) {
    now.mockReturnValue(second * 1000)
    await store.query(pk, { after: `${second}` })
  }

  expect(store.cache.partitions.get(pk).pages.size).toBeLessThanOrEqual(31)
})

it('holds a row once, though it was written and then read in a page', async () => {
  const { before, seventh } = await warm()

  expect(before.rows.find(({ sk }) => sk === '7')).toBe(seventh)
})

it('parses a minion once, and gives each reader a copy that it may change', async () => {
  const { store } = await warm()
  const data = '{"labels":{"__proto__":"a"},"retired":[{"thing":"b"}],"contact":null}'
  await store.write(put('web1', { v: 2, data }))
  const read = async () => (await new Table(store).all(PK, { prefix: 'web' }))[0]
  const parse = vi.spyOn(JSON, 'parse')
  onTestFinished(() => parse.mockRestore())

  for (const _ of [1, 2, 3]) {
    const minion = await read()
    expect(JSON.stringify(minion)).toBe(`${data.slice(0, -1)},"pk":"${PK}","sk":"web1","rev":"r"}`)
    minion.labels.role = minion.retired[0].thing = minion.contact = 'changed'
  }

  expect(parse.mock.calls.filter(([text]) => text === data)).toHaveLength(1)
  await store.write(put('web1', { v: 2, data: '{"contact":"new"}' }))
  expect((await read()).contact).toBe('new')
})

it.each([{ prefix: '1' }, { after: '0' }, { descending: true }, { limit: 120 }])('keeps %j apart', async (query) => {
  const { store, before, uncached } = await warm()
  const page = await store.query(PK, query)

  expect(page).toEqual(await uncached(query))
  expect(page).not.toEqual(before)
})

it.each(
  Object.entries({
    put: (store) => store.write(put(7, { data: '{"a":1}' })),
    delete: (store) => store.write({ type: 'delete', row: row(7) }),
    batch: (store) => store.writeMany([put('a', { pk: 'other' }), put('a')]),
    commit: (store) => store.commit([put('a', { pk: 'other' }), put('a')]),
    count: (store) => store.add({ type: 'add', row: { pk: PK, sk: 'n' }, amount: 1 }),
    lease: (store) => store.lease(row(7), 1, 2),
    expiry: (store) => store.deleteExpired(10_000),
  }),
)('shows a %s at once', async (_, write) => {
  const { store, before, uncached } = await warm()

  await write(store)

  const after = await store.query(PK, {})
  expect(after).toEqual(await uncached())
  expect(after).not.toEqual(before)
  expect(await store.get([row(7)])).toEqual(after.rows.filter(({ sk }) => sk === '7'))
})

it('does not keep what was read while a write was being flushed', async () => {
  const { store, before, seventh } = await warm()
  const real = Writer.prototype.exec
  let flush: () => void
  const exec = vi.spyOn(Writer.prototype, 'exec').mockImplementationOnce(function (sql) {
    return new Promise((resolve) => {
      flush = () => resolve(real.call(this, sql))
    })
  })
  onTestFinished(() => exec.mockRestore())
  const written = store.write({ type: 'delete', row: row(7) })
  await expect.poll(() => flush).toBeDefined()

  expect(await store.query(PK, {})).toEqual(before)
  expect(await store.get([row(7)])).toEqual([seventh])
  flush()
  await written
  expect((await store.query(PK, {})).rows).toHaveLength(149)
  expect(await store.get([row(7)])).toEqual([])
})

it('reads an empty inbox once, and shows an entry at once', async () => {
  const { store, database } = await warm()
  const entry = put('web#1', { pk: 't#aaaaaaaaaaaa#inbox#0' })
  const inbox = async () => (await store.query(entry.row.pk, { prefix: 'web#' })).rows
  const read = vi.spyOn(database, 'read')

  expect([await inbox(), await inbox()]).toEqual([[], []])
  expect(read).toHaveBeenCalledOnce()
  await store.write(entry)
  expect(await inbox()).toEqual([entry.row])
})

it('gives a row that it has just stored without reading it, and keeps the others of its partition', async () => {
  const { store, database, seventh } = await warm()
  await store.write(put(8, { data: '{"a":1}' }))
  const read = vi.spyOn(database, 'read')

  expect(await store.get([row(7), row(8)])).toEqual([seventh, row(8, { data: '{"a":1}' })])
  expect(read).not.toHaveBeenCalled()
})

it('gives what SQLite has after any writes to one row that overlap', async () => {
  const { store, uncached } = await warm()
  const writes = [
    (rev) => store.write(put(7, { rev, ttl: 5, due: '0', dueAt: 1 })),
    (rev) => store.write({ ...put(7, { rev }), condition: { rev: 'another' } }),
    (rev) => store.commit([put(7, { rev }), { type: 'check', row: row(8), condition: { rev: 'another' } }]),
    () => store.write({ type: 'delete', row: row(7) }),
    () => store.add({ type: 'add', row: row(7), amount: 1 }),
    () => store.lease(row(7), 1, 2),
    () => store.deleteExpired(6000),
  ]
  for (const [a, first] of writes.entries()) {
    for (const [b, second] of writes.entries()) {
      await writes[0]('before')
      await Promise.all([first('first'), store.get([row(7)]), second('second')])

      const { rows } = await uncached({ prefix: '7' })
      expect(await store.get([row(7)]), `${a} and ${b}`).toEqual(rows.filter(({ sk }) => sk === '7'))
    }
  }
})
