import { statSync } from 'node:fs'
import { open as openFile } from 'node:fs/promises'
import { join } from 'node:path'
import Writer from 'libsql/promise'
import { expect, it, onTestFinished, vi } from 'vitest'
import { openDataFolder } from '../../../infra/local/data-folder.ts'
import { SqliteStore } from '../../../infra/local/table.ts'
import { Table } from '../../../shared/platform/table.ts'
import { open, scratch } from './support.ts'

const key = (sk) => ({ pk: 'p', sk: `${sk}` })

async function opened(dataDir = scratch()) {
  const folder = await openDataFolder(dataDir)
  onTestFinished(folder.close)
  return { ...folder, table: new Table(await SqliteStore.open(folder.database)) }
}

function spy(owner, name: string) {
  const spied = vi.spyOn(owner, name)
  onTestFinished(() => spied.mockRestore())
  return spied
}

async function fileHandles() {
  const file = await openFile(import.meta.filename)
  await file.close()
  return Object.getPrototypeOf(file)
}

it('has SQLite flush each transaction, and gives writes that come together one transaction', async () => {
  const { table, database } = await opened()
  const { synchronous } = await database.prepare({ synchronous: 'PRAGMA synchronous' })
  const exec = spy(Writer.prototype, 'exec')

  await Promise.all(Array.from({ length: 50 }, (_, at) => table.put(key(at))))

  expect(synchronous.get([])).toMatchObject({ synchronous: 2 })
  expect(exec.mock.calls).toEqual([['COMMIT']])
  expect(await table.all('p')).toHaveLength(50)
})

it('neither shows a write nor answers one that depends on it until it is flushed', async () => {
  const { table } = await opened()
  const real = Writer.prototype.exec
  let flush: () => void
  spy(Writer.prototype, 'exec').mockImplementationOnce(function (sql) {
    return new Promise((resolve) => {
      flush = () => resolve(real.call(this, sql))
    })
  })
  const answers = []

  const writes = [1, 2].map(() => table.create(key('a')).then((stored) => answers.push(Boolean(stored))))
  await expect.poll(() => flush).toBeDefined()

  expect([await table.get(key('a')), await table.all('p'), answers]).toEqual([undefined, [], []])
  flush()
  await Promise.all(writes)
  expect([await table.get(key('a')), answers]).toMatchObject([key('a'), [true, false]])
})

it('flushes a write though reads never pause, and the next read sees it', async () => {
  const { table } = await opened()
  await table.put(key('other'))

  const write = table.put(key('a'))
  while (!(await table.get(key('a')))) await table.all('p').then(() => new Promise(setImmediate))

  expect(await table.all('p')).toContainEqual(await write)
})

it('refuses clearly when its disk is full, and keeps exactly what it acknowledged', async () => {
  const { path, table, database, close } = await opened()
  const { shrink } = await database.prepare({ shrink: 'PRAGMA max_page_count = 100' })
  shrink.get([])
  const text = 'x'.repeat(30_000)
  const pair = (at) => table.commit([{ put: { ...key(`${at}a`), text } }, { put: { ...key(`${at}b`), text } }])
  const acknowledged = []

  const filling = (async () => {
    for (let at = 0; at < 100; at++) acknowledged.push(...(await pair(at)).stored)
  })()

  await expect(filling).rejects.toMatchObject({ status: 503, code: 'disk_full' })
  expect((await database.failed).message).toMatch(/data folder.*disk is full.*make room/)
  await expect(table.put(key('small'))).rejects.toMatchObject({ code: 'disk_full' })
  await close()
  expect(acknowledged.length).toBeGreaterThan(0)
  expect(await (await opened(path)).table.all('p')).toEqual(acknowledged)
})

it('finishes the writes under way when it is closed, and takes no more', async () => {
  const { path, table, close } = await opened()

  const [stored] = await Promise.all([table.put(key('a')), new Promise(setImmediate).then(close)])

  await expect(table.put(key('b'))).rejects.toThrow('the service has stopped')
  await expect(table.get(key('a'))).rejects.toThrow('the service has stopped')
  expect(await (await opened(path)).table.all('p')).toEqual([stored])
})

it('deletes expired items and no others', async () => {
  const { store, table } = await open()
  const expired = Array.from({ length: 600 }, (_, at) => ({ ...key(at), expiresAt: 5000 }))
  await table.putMany([...expired, { ...key('live'), expiresAt: 7000 }, key('lasting')])

  await store.deleteExpired(6000)

  expect(await table.keys('p', 10)).toEqual([key('lasting'), key('live')])
})

it('flushes a blob, and each folder that leads to it, before it answers', async () => {
  const { blobs, dataDir } = await open()
  const handles = await fileHandles()
  const real = handles.sync
  const flushed = []
  spy(handles, 'sync').mockImplementation(async function () {
    await real.call(this)
    flushed.push((await this.stat()).ino)
  })

  await blobs.put('files/t/a', Buffer.from('x'))

  const paths = ['.', 'files.d', 'files.d/t.d', 'files.d/t.d/a'].map((path) => join(dataDir, 'blobs', path))
  expect(flushed.toSorted()).toEqual(paths.map((path) => statSync(path).ino).sort())
})

it('refuses a blob clearly when the disk is full, and keeps the one before it', async () => {
  const { blobs } = await open()
  await blobs.put('a', Buffer.from('old'))
  spy(await fileHandles(), 'sync').mockRejectedValueOnce(Object.assign(new Error('no space'), { code: 'ENOSPC' }))

  await expect(blobs.put('a', Buffer.from('new'))).rejects.toMatchObject({ status: 503, code: 'disk_full' })

  expect(`${await blobs.get('a')}`).toBe('old')
})
