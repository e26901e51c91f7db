import { afterAll, expect, it } from 'vitest'
import { withArrival } from '../../../shared/releases/environments.ts'
import { refusal, startMother } from '../../support/mother.ts'
import { begin, push, readFile } from './support.ts'

const mother = await startMother()
afterAll(() => mother.stop())

const move = (api, verb, name, body = {}) =>
  api.call(`POST /v1/environments/{name}/${verb}`, { params: { name }, body })

it('rolls back a step at a time, and never onto a release that was itself rolled back', async () => {
  const { api, enrol } = await mother.tenant()
  const web = await enrol('web')
  const back = async (release?) => {
    await move(api, 'rollback', 'base', { release })
    return readFile(web, 'a')
  }
  await refusal(back(), 404, 'environment_unknown')
  await push(api, { a: 'first' })
  await push(api, { a: 'good' })
  const bad = await push(api, { a: 'bad' })
  expect(await back()).toBe('good')

  await push(api, { a: 'bad again' })
  expect(await back()).toBe('good')
  expect(await back()).toBe('first')
  await refusal(back(), 409, 'no_earlier_release')
  expect(await back(bad)).toBe('bad')
})

it('lets a rollback stand when the commit that it undid arrives again', async () => {
  const { api, enrol } = await mother.tenant()
  await push(api, { a: 'good' })
  const bad = await begin(api, { a: 'bad' })
  await bad.upload()
  await bad.commit()
  await move(api, 'rollback', 'base')

  await bad.commit()

  expect(await readFile(await enrol('web'), 'a')).toBe('good')
})

it('promotes the very same release, which then needs no upload there', async () => {
  const { api, enrol } = await mother.tenant()
  const release = await push(api, { a: 'tested' }, { environment: 'stage' })
  expect(await move(api, 'promote', 'base', { release })).toEqual({
    warnings: [],
    readers: 0,
    changes: [{ tree: 'states', path: 'a', change: 'added' }],
    environment: 'base',
    release,
    previous: null,
    changed: true,
  })
  expect(await move(api, 'promote', 'base', { release })).toMatchObject({ changed: false })
  await move(api, 'prune', 'stage', { keep: 0 })
  expect(await readFile(await enrol('web'), 'a')).toBe('tested')
  expect((await begin(api, { b: 'tested' }, { environment: 'third' })).missing).toEqual([])
})

it('promotes no push that was not committed', async () => {
  const { api } = await mother.tenant()
  await refusal(move(api, 'promote', 'base', { release: (await begin(api, { a: 'x' })).push }), 404, 'release_unknown')
})

it('remembers the last 20 releases, and always the outgoing one', () => {
  const history = Array.from({ length: 20 }, (_, at) => ({ release: `r${at}` }))
  const ids = withArrival({ release: 'r19', history }, { release: 'new' }).map(({ release }) => release)
  expect(ids).toHaveLength(20)
  expect([ids[0], ...ids.slice(-2)]).toEqual(['new', 'r17', 'r19'])
})

it('promotes and rolls back only from the release that the caller saw as current', async () => {
  const { api, cli, enrol } = await mother.tenant()
  const web = await enrol('web')
  const [first, seen] = [await push(api, { a: 'first' }), await push(api, { a: 'seen' })]
  const tested = await push(api, { a: 'tested' }, { environment: 'stage' })
  const latest = await push(api, { a: 'latest' })
  await refusal(move(api, 'rollback', 'base', { replaces: seen }), 409, 'environment_moved')
  await refusal(move(api, 'rollback', 'base', { release: first, replaces: seen }), 409, 'environment_moved')
  await refusal(move(api, 'promote', 'base', { release: tested, replaces: null }), 409, 'environment_moved')
  for (const words of [['rollback'], ['promote', 'stage', '--to', 'base']]) {
    expect((await cli(['release', ...words, '--replaces', seen])).stderr).toContain('somebody else changed')
  }
  expect(await readFile(web, 'a')).toBe('latest')

  for (const changed of [true, false]) {
    expect(await move(api, 'promote', 'base', { release: tested, replaces: latest })).toMatchObject({ changed })
  }
  for (const changed of [true, false]) {
    expect(await move(api, 'rollback', 'base', { release: first, replaces: tested })).toMatchObject({ changed })
  }
  expect(await move(api, 'promote', 'new', { release: tested, replaces: null })).toMatchObject({ changed: true })
})

it('refuses a new environment that is a known one in another case', async () => {
  const { api } = await mother.tenant()
  const release = await push(api, { a: '' }, { environment: 'QA' })
  for (const environment of ['qa', 'Base', 'Production']) {
    await refusal(begin(api, { a: '' }, { environment }), 409, 'environment_case')
    await refusal(move(api, 'promote', environment, { release }), 409, 'environment_case')
  }
  await expect(move(api, 'promote', 'qa', { release })).rejects.toThrow('write QA')
  expect(await push(api, { a: 'more' }, { environment: 'QA' })).not.toBe(release)
})
