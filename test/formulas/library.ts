import { execFile } from 'node:child_process'
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { parse } from 'yaml'

const repo = join(import.meta.dirname, '../..')
export const folderOf = (name) => join(repo, 'formulas', name)
const textOf = (name, file) => readFileSync(join(folderOf(name), file), 'utf8')
const read = (name, file) => parse(textOf(name, file))
const listed = (text) => text?.split(', ') ?? []

export const formulas = readdirSync(folderOf('')).filter((name) => existsSync(join(folderOf(name), name, 'init.sls')))
export const claimedBy = (name) => listed(read(name, 'FORMULA').os)
export const versionOf = (name) => read(name, 'FORMULA').version
export const uneditedExampleOf = (name) => read(name, 'pillar.example')
export const exampleOf = (name) =>
  parse(textOf(name, 'pillar.example').replaceAll('use mother pillar set', 'correct horse battery'))
export const withDependencies = (name) => [
  name,
  ...listed(read(name, 'FORMULA').dependencies).flatMap(withDependencies),
]

export const systems = [
  ['Debian', 'Debian', '12'],
  ['Debian', 'Debian', '13'],
  ['Ubuntu', 'Debian', '22.04'],
  ['Ubuntu', 'Debian', '24.04'],
  ['Rocky', 'RedHat', '9.5'],
  ['AlmaLinux', 'RedHat', '9.5'],
].map(([os, os_family, osrelease]) => {
  const osrelease_info = osrelease.split('.').map(Number)
  return { os, os_family, osrelease, osrelease_info, osmajorrelease: osrelease_info[0] }
})

/** The named formulas, with only their declared dependencies in reach. Their example pillar is the default. */
export function renderCase(names, { system = systems[0], category = 'production', pillar = undefined } = {}) {
  return {
    sls: names,
    roots: [...new Set(names.flatMap(withDependencies))].map(folderOf),
    grains: { ...system, ...(category && { mother: { category } }) },
    pillar: pillar ?? Object.assign({}, ...names.map(exampleOf)),
  }
}

/** Renders every case in one Salt process, and gives `{errors, states, files}` under each one's name. */
export async function renderAll(salt, cases) {
  const scratch = mkdtempSync(join(tmpdir(), 'mother-formulas-'))
  try {
    const python = join(repo, '.venv', salt, 'bin/python')
    const running = promisify(execFile)(python, [join(import.meta.dirname, 'render.py'), scratch], {
      maxBuffer: 2 ** 26,
      env: { ...process.env, PYTHONPATH: join(repo, 'minion/lib') },
    })
    running.child.stdin.end(JSON.stringify(Object.values(cases)))
    const results = JSON.parse((await running).stdout)
    return Object.fromEntries(Object.keys(cases).map((name, index) => [name, results[index]]))
  } finally {
    rmSync(scratch, { recursive: true, force: true })
  }
}
