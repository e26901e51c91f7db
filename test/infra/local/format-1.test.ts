import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { Level } from 'level'
import { expect, it, onTestFinished } from 'vitest'
import { openDataFolder } from '../../../infra/local/data-folder.ts'
import { Records } from '../../../infra/local/records.ts'
import { SqliteStore } from '../../../infra/local/table.ts'
import { toAttributes } from '../../../shared/platform/aws/attributes.ts'
import { open, scratch } from './support.ts'

const here = (path) => fileURLToPath(new URL(path, import.meta.url))
const KINDS = ['queue', 'dead-letters', 'certificates', 'connections']
const task = (sk) => ({ type: 'task', key: { pk: 'p', sk } })
const marker = (dataDir) => JSON.parse(readFileSync(join(dataDir, 'mother.json'), 'utf8'))

async function withLevel(dataDir, name, work) {
  const level = new Level(join(dataDir, name))
  return work(level).finally(() => level.close())
}

/** The released folder, with more items than one batch holds, and with what a busy service leaves in `state/`. */
async function released() {
  const dataDir = scratch()
  execFileSync('tar', ['-xzf', here('../../release/v1/data.tar.gz'), '--no-same-owner', '-C', dataDir])
  await withLevel(dataDir, 'table', (table) =>
    table.batch(
      Array.from({ length: 1200 }, (_, at) => ({
        type: 'put',
        key: `item-mother~more/${at}`,
        value: JSON.stringify(toAttributes({ pk: 'more', sk: `${at}`, v: 1, rev: 'r', data: '{"text":"é😀"}' })),
      })),
    ),
  )
  await withLevel(dataDir, 'state', async (state) => {
    const envelope = (id) => JSON.stringify({ id, message: task(id), at: 1, attempts: 0 })
    await state.put('!queue!waiting', envelope('waiting'))
    await state.put('!dead-letters!dead', envelope('dead'))
    await state.put('!connections!17', 'mother_thing')
  })
  return dataDir
}

const byKey = (items) => Object.fromEntries(items.map((item) => [`${item.pk.S} ${item.sk.S}`, item]))

/** All that the old stores hold, read without the product's code. */
async function oldContent(dataDir) {
  const table = await withLevel(dataDir, 'table', (level) => level.iterator().all())
  const state = await withLevel(dataDir, 'state', (level) => level.iterator().all())
  const items = table.filter(([key]) => key.startsWith('item-')).map(([, value]) => JSON.parse(value))
  const records = state.map(([key, value]) => [key, key.startsWith('!connections!') ? value : JSON.parse(value)])
  return { items: byKey(items), records: Object.fromEntries(records) }
}

/** The same, from the folder once it has been opened. */
async function newContent(dataDir) {
  const { database, close } = await openDataFolder(dataDir)
  const store = await SqliteStore.open(database)
  const keys = database.readJson("SELECT json_group_array(json_object('pk', pk, 'sk', sk)) FROM items", [])
  const items = byKey((await store.get(keys)).map(toAttributes))
  const records = { ports: (await Records.open(database, 'service')).get('ports') }
  for (const kind of KINDS) {
    for (const [key, value] of (await Records.open(database, kind)).all()) records[`!${kind}!${key}`] = value
  }
  await close()
  return { items, records }
}

/** A lease is not carried over: the item is then due again at its own time. */
function withoutLeases({ items, records }) {
  for (const item of Object.values(items)) {
    if (item.dueAt) item.dueAt = { N: `${Math.floor(JSON.parse(item.data.S).due.at)}` }
  }
  return { items, records }
}

it('carries over every item, counter, message and certificate, and then deletes the old stores', async () => {
  const dataDir = await released()
  const before = withoutLeases(await oldContent(dataDir))

  expect(await newContent(dataDir)).toEqual(before)

  const kinds = (has) => Object.values(before.items).filter((item) => has in item).length
  expect(Math.min(kinds('n'), kinds('due'), kinds('ttl'))).toBeGreaterThan(0)
  expect(Object.keys(before.records).join()).toMatch(/certificates.*connections.*dead-letters.*queue.*ports/)
  expect(marker(dataDir)).toEqual({ format: 2 })
  expect(readdirSync(dataDir)).toEqual(['blobs', 'mother.json', 'running.lock', 'secrets', 'sqlite'])
})

it('delivers what was queued, and announces the connections that the stop cut', async () => {
  const { queue } = await open({ dataDir: await released() })
  const delivered = []

  queue.consume(async (message) => delivered.push(message))

  await expect.poll(() => delivered).toContainEqual(task('waiting'))
  expect(delivered).toContainEqual(expect.objectContaining({ clientId: 'mother_thing', eventType: 'disconnected' }))
  expect(queue.deadLetters()).toMatchObject([{ message: task('dead') }])
})

it('loses nothing when it is killed before any one of its steps', async () => {
  const source = await released()
  const expected = withoutLeases(await oldContent(source))
  // Beside node_modules, where it finds the native packages.
  const program = here(`../../../.cache/killed-conversion-${process.pid}.mjs`)
  onTestFinished(() => rmSync(program))
  const options = { bundle: true, platform: 'node', format: 'esm', packages: 'external' }
  await build({ ...options, entryPoints: [here('killed-conversion.ts')], outfile: program })
  const markers = new Set()

  for (let step = 0, signal = 'SIGKILL'; signal; step++) {
    const dataDir = scratch()
    cpSync(source, dataDir, { recursive: true })
    const child = spawn(process.execPath, [program, dataDir, `${step}`], { stdio: 'inherit' })
    ;[, signal] = await once(child, 'exit')

    expect(child.exitCode ?? 0).toBe(0)
    markers.add(JSON.stringify(marker(dataDir)))
    // Until the marker changes, the released Mother must still find all its data.
    if (marker(dataDir).format === 1) expect(withoutLeases(await oldContent(dataDir))).toEqual(expected)
    expect(await newContent(dataDir), `killed before step ${step}`).toEqual(expected)
    expect([marker(dataDir), existsSync(join(dataDir, 'table'))]).toEqual([{ format: 2 }, false])
  }

  expect([...markers].map((text) => JSON.parse(text))).toEqual([
    { format: 1 },
    { format: 1, converting: true },
    { format: 2, converting: true },
    { format: 2 },
  ])
})

it('starts over if the older Mother ran again after a conversion was cut short', async () => {
  const [dataDir, other] = [await released(), await released()]
  await newContent(other)
  cpSync(join(other, 'sqlite'), join(dataDir, 'sqlite'), { recursive: true })
  writeFileSync(join(dataDir, 'mother.json'), '{"format": 1, "converting": true}')
  await withLevel(dataDir, 'table', (table) => table.del('item-mother~more/7'))

  expect(Object.keys((await newContent(dataDir)).items)).not.toContain('more 7')
})

it('refuses while the older Mother is running', async () => {
  const dataDir = await released()

  await withLevel(dataDir, 'state', async (state) => {
    await state.open()
    await expect(open({ dataDir })).rejects.toThrow('is in use by another Mother')
  })

  expect(marker(dataDir)).toEqual({ format: 1 })
})

it('refuses a damaged table, and keeps its files', async () => {
  const dataDir = await released()
  const files = () => readdirSync(join(dataDir, 'table')).filter((name) => /\.(ldb|log)$/.test(name))
  const before = files()
  rmSync(join(dataDir, 'table', 'CURRENT'))

  await expect(open({ dataDir })).rejects.toThrow(/cannot convert the data folder.*its data is as it was/)

  expect([marker(dataDir), files()]).toEqual([{ format: 1 }, before])
})

it('refuses an old backup that was copied over newer data, and deletes neither', async () => {
  const dataDir = await released()
  await newContent(dataDir)
  cpSync(await released(), dataDir, { recursive: true })

  await expect(open({ dataDir })).rejects.toThrow('restore the backup to an empty folder')

  expect(readdirSync(dataDir)).toEqual(expect.arrayContaining(['sqlite', 'state', 'table']))
})

it("leaves a user's own folder named state alone once the conversion is over", async () => {
  const dataDir = await released()
  await newContent(dataDir)
  mkdirSync(join(dataDir, 'state'))

  await newContent(dataDir)

  expect(existsSync(join(dataDir, 'state'))).toBe(true)
})
