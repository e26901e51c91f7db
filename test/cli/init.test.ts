import { execFile } from 'node:child_process'
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { transform } from 'esbuild'
import { afterAll, expect, it, onTestFinished } from 'vitest'
import { parse } from 'yaml'
import { packedDownload } from '../support/aws/template.ts'
import { runCli } from '../support/cli.ts'
import { scratchFolders } from '../support/folders.ts'
import { startMother } from '../support/mother.ts'
import { runProcess } from '../support/salt.ts'

const folder = scratchFolders()
const [mother] = await Promise.all([startMother(), packedDownload()])
afterAll(() => mother.stop())

const init = (...args) => runCli(['init', ...args], { env: { XDG_CONFIG_HOME: folder() } })
const read = (...path) => readFileSync(join(...path), 'utf8')

it('writes a locked project with no service, and nothing the second time', async () => {
  const dir = join(folder(), 'new', 'blog')
  const { created, kept } = (await init('WordPress', dir, '--json')).json()

  expect(kept).toEqual([])
  expect(created).toEqual(expect.arrayContaining(['Vagrantfile', 'cloud-init.yaml', '.github/workflows/deploy.yml']))
  expect(read(dir, 'mother.lock')).toContain('libmother')
  expect((await init('wordpress', dir, '--json')).json()).toMatchObject({ created: [], kept: created })
})

it('keeps what is there, in any case or spelling, and writes through no link', async () => {
  const mine = { vagrantfile: 'mine', 'mother.yml': 'formulas: {}', 'Salt/top.sls': 'mine' }
  const dir = folder({ ...mine, 'cloud-init.yaml': { link: 'elsewhere' } })
  const { kept } = (await init('static', dir, '--json')).json()

  expect(kept.sort()).toEqual(['Vagrantfile', 'cloud-init.yaml', 'mother.yaml', 'salt/top.sls'])
  for (const [path, text] of Object.entries(mine)) expect(read(dir, path)).toBe(text)
  expect(existsSync(join(dir, 'Salt/site/index.html'))).toBe(true)
  expect(existsSync(join(dir, 'elsewhere'))).toBe(false)
})

it('writes nothing when a file is in the way of a folder, or the kind is unknown', async () => {
  const dir = folder({ pillar: 'a file' })

  expect(await init('php', dir)).toMatchObject({ code: 1, stderr: expect.stringContaining('pillar is not a folder') })
  expect(await init('rails', dir)).toMatchObject({ code: 64, stderr: expect.stringContaining('static, node, php') })
  expect(readdirSync(dir)).toEqual(['pillar'])
})

it("has a Node.js app whose syntax the Vagrant box's Node.js 12 reads", async () => {
  const source = readFileSync(new URL('../../formulas/templates/node/salt/app/server.js', import.meta.url), 'utf8')

  expect((await transform(source, { target: 'node12.22' })).code).toBe((await transform(source)).code)
})

/** Runs the action's own script. `bin` is what it adds to PATH. */
async function download(dir) {
  const env = {
    PATH: process.env.PATH,
    MOTHER_URL: `${mother.url}/`,
    RUNNER_TEMP: folder(),
    GITHUB_PATH: join(folder({ path: '' }), 'path'),
  }
  const { run } = parse(read(dir, '.github/actions/mother/action.yml')).runs.steps.at(-1)
  const ran = await runProcess('bash', ['-eo', 'pipefail', '-c', run], env)
  return { ...ran, bin: read(env.GITHUB_PATH).trim() }
}

it("runs the workflow's commands with the service's own CLI, which ship to production what was shipped to staging", async () => {
  // Its minions are simulated, since these commands apply states.
  const tenant = await mother.tenant()
  for (const category of ['staging', 'production']) {
    const minion = await tenant.enrol(category, { category })
    onTestFinished(() => minion.disconnect())
    await minion.serve(async ({ fun, pin }) => {
      if (fun === 'mother.checks') return { return: { ok: true, checks: {} } }
      const { environments } = await minion.call('POST', 'files', { pin })
      return { return: {}, releases: { [category]: environments[category].release } }
    })
  }
  const pipeline = await tenant.keyWith({
    role: 'run',
    categories: ['staging', 'production'],
    functions: ['release.push'],
  })
  const summary = join(folder(), 'summary')
  const dir = folder()
  await init('node', dir)
  const output = join(folder(), 'output')
  writeFileSync(output, '')
  const { jobs } = parse(read(dir, '.github/workflows/deploy.yml'))
  const steps = Object.values(jobs).flatMap((job) => job.steps.filter(({ run }) => run && !run.includes('--oidc')))

  const { bin, stderr } = await download(dir)
  expect(bin, stderr).toMatch(/bin$/)

  const ran = []
  for (const { name, run } of steps) {
    const env = {
      PATH: `${bin}:${process.env.PATH}`,
      MOTHER_URL: mother.url,
      MOTHER_KEY: pipeline.key,
      XDG_CONFIG_HOME: folder(),
      GITHUB_STEP_SUMMARY: summary,
      GITHUB_SHA: 'abc123',
      GITHUB_OUTPUT: output,
      RELEASE: read(output).trim().replace('release=', ''),
    }
    const code = await new Promise((resolve) =>
      execFile('bash', ['-eo', 'pipefail', '-c', run], { cwd: dir, env }, (error) => resolve(error?.code ?? 0)),
    )
    ran.push(`${name}: ${code}`)
  }

  expect(ran).toEqual(["Render each category's pillar: 0", 'Plan: 0', 'Ship to staging: 0', 'Ship to production: 0'])
  expect(read(summary)).toContain('### Plan for `staging`: succeeded')
  const difference = await tenant.cli(['release', 'diff', 'staging', 'production'])
  expect(difference.code, difference.stderr).toBe(0)
  expect(difference.stdout).not.toContain('top.sls')

  const up = await runProcess(join(bin, 'mother'), ['up', '--data', folder()], { PATH: process.env.PATH })
  expect(up).toMatchObject({ code: 64, stderr: expect.stringContaining('install Mother itself') })
})

it('puts no CLI on PATH that fails its checksum', async () => {
  const dir = folder()
  await init('static', dir)
  mother.deps.settings.downloadDir = folder({
    'mother.tar.gz': 'other',
    SHA256SUMS: `${'0'.repeat(64)}  mother.tar.gz\n`,
  })

  expect(await download(dir)).toMatchObject({ code: 1, bin: '', stdout: 'mother.tar.gz: FAILED\n' })
})
