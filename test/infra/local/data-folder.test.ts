import { once } from 'node:events'
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { expect, it, onTestFinished } from 'vitest'
import { inAnotherProcess, open, scratch } from './support.ts'

const mode = (...path) => statSync(join(...path)).mode & 0o777
const portOf = ({ url }) => Number(new URL(url).port)

async function occupy(port) {
  const server = createServer().listen(port, '127.0.0.1')
  await once(server, 'listening')
  onTestFinished(() => void server.close())
}

it('keeps its ports, its secrets and its data over a restart', async () => {
  const first = await open()
  await first.table.put({ pk: 'a', sk: 'b', text: 'kept' })
  const endpoint = await first.broker.endpoint()
  await first.close()

  const second = await open({ dataDir: first.dataDir })
  expect([second.url, second.operatorKey]).toEqual([first.url, first.operatorKey])
  expect(await second.broker.endpoint()).toEqual(endpoint)
  expect(await second.table.get({ pk: 'a', sk: 'b' })).toMatchObject({ text: 'kept' })
})

it('moves from a taken port only when any port will do', async () => {
  const first = await open()
  const { dataDir } = first
  await first.close()
  await occupy(portOf(first))

  await expect(open({ dataDir, port: 'usual' })).rejects.toThrow(`port ${portOf(first)} on 127.0.0.1 is in use`)
  await expect(open({ dataDir, port: portOf(first) })).rejects.toThrow('pass another --port')
  expect(portOf(await open({ dataDir, port: 0 }))).not.toBe(portOf(first))
})

it('keeps everything from other users', async () => {
  const { dataDir } = await open({ dataDir: join(scratch(), 'new', 'data') })
  for (const folder of ['.', 'secrets', 'sqlite', 'blobs']) expect(mode(dataDir, folder)).toBe(0o700)
  const modes = readdirSync(join(dataDir, 'secrets')).map((name) => mode(dataDir, 'secrets', name))
  expect(modes).toEqual([0o600, 0o600, 0o600])
})

it('listens on two ports, and none for the table', async () => {
  const listening = () =>
    process.getActiveResourcesInfo().filter((kind) => /^(TCPServerWrap|PipeServerWrap)$/.test(kind))
  await expect.poll(listening).toEqual([])
  await open()
  expect(listening()).toEqual(['TCPServerWrap', 'TCPServerWrap'])
})

it('refuses a newer format and changes nothing', async () => {
  const dataDir = scratch()
  writeFileSync(join(dataDir, 'mother.json'), '{"format": 3}')
  await expect(open({ dataDir })).rejects.toThrow('has format 3, and this Mother reads up to 2; upgrade Mother')
  expect(readdirSync(dataDir)).toEqual(['mother.json'])
})

it("refuses a folder where it would write among someone else's files, and a file", async () => {
  const dataDir = scratch()
  mkdirSync(join(dataDir, 'secrets'))
  writeFileSync(join(dataDir, 'file'), '')
  await expect(open({ dataDir })).rejects.toThrow('is not a Mother data folder')
  await expect(open({ dataDir: join(dataDir, 'file') })).rejects.toThrow('as the data folder')
  expect(readdirSync(dataDir)).toEqual(['file', 'secrets'])
})

it('refuses a second start in the same process', async () => {
  const { dataDir } = await open()
  await expect(open({ dataDir })).rejects.toThrow('is in use by another Mother')
})

it('is locked while another process lives, and opens whole as soon as that is killed', async () => {
  const dataDir = scratch()
  const other = await inAnotherProcess(
    dataDir,
    `await platform.table.put({ pk: 'a', sk: 'b' })
     await platform.queue.send([{ type: 'task', key: { pk: 'a', sk: 'b' } }])`,
  )
  await expect(open({ dataDir })).rejects.toThrow(`in use by another Mother (process ${other.pid})`)
  await other.kill()

  const { table, queue } = await open({ dataDir })
  const delivered = []
  queue.consume(async (message) => delivered.push(message))
  await expect.poll(() => delivered).toEqual([{ type: 'task', key: { pk: 'a', sk: 'b' } }])
  expect(await table.get({ pk: 'a', sk: 'b' })).toBeDefined()
})

it.each(['example.com', '127.0.0.1:80', ''])('refuses to listen on %j', async (listen) => {
  await expect(open({ listen })).rejects.toThrow('give an IP address')
})

it('says why its database does not open, and leaves it as it is', async () => {
  const dataDir = scratch()
  const file = join(dataDir, 'sqlite', 'mother.db')
  mkdirSync(join(dataDir, 'sqlite'))
  writeFileSync(join(dataDir, 'mother.json'), '{"format": 2}')
  writeFileSync(file, 'torn'.repeat(2000))

  await expect(open({ dataDir })).rejects.toThrow(/cannot open the data folder's database.*not a database.*backup/)
  expect(readFileSync(file, 'utf8')).toBe('torn'.repeat(2000))
})
