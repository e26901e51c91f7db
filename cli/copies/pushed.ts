import { statSync } from 'node:fs'
import { join, posix } from 'node:path'
import type { PushedFile } from '../../shared/copies/schemas.ts'
import { counted } from '../../shared/wording.ts'
import type { JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { CliError } from '../errors.ts'
import { print, table, when } from '../print.ts'
import { confirmDeletion } from '../prompt.ts'
import { save } from './save.ts'

const pushedBy = (minion: string | undefined): Promise<PushedFile[]> =>
  api().all('GET /v1/files', { query: { minion } })

const noFile = (minion: string, path: string): CliError =>
  new CliError(`${minion} has pushed no ${path} that this key may read; see \`mother file list ${minion}\``)

export async function list(minion: string | undefined, options: JsonOption): Promise<void> {
  const order = (file: PushedFile): string => `${file.minion} ${file.path} ${file.pushedAt}`
  const files = (await pushedBy(minion)).sort((a, b) => (order(a) < order(b) ? -1 : 1))
  const columns = {
    MINION: (file: PushedFile) => file.minion,
    PATH: (file: PushedFile) => file.path,
    BYTES: (file: PushedFile) => `${file.size}`,
    PUSHED: (file: PushedFile) => when(file.pushedAt),
    EXPIRES: (file: PushedFile) => when(file.expiresAt),
  }
  print(options, files, () => table(files, columns, 'No pushed files.'))
}

export async function get(minion: string, path: string, to: string, options: JsonOption): Promise<void> {
  const same = (await pushedBy(minion)).filter((file) => file.path === path)
  const [newest] = same.sort((a, b) => b.pushedAt.localeCompare(a.pushedAt))
  if (!newest) throw noFile(minion, path)
  const found = statSync(to, { throwIfNoEntry: false })
  if (found && !found.isFile() && !found.isDirectory()) throw new CliError(`${to} is no regular file; name one`)
  const saved = to.endsWith('/') || found?.isDirectory() ? join(to, posix.basename(path)) : to
  await save(api(), minion, newest, saved)
  print(options, { ...newest, saved }, () => `Saved ${saved}, as it was pushed at ${when(newest.pushedAt)}.`)
}

export async function remove(minion: string, path: string, options: JsonOption & { yes?: boolean }): Promise<void> {
  const below = `${path.replace(/\/+$/, '')}/`
  const files = (await pushedBy(minion)).filter((file) => path && (file.path === path || file.path.startsWith(below)))
  if (files.length === 0) throw noFile(minion, path)
  const what = `${counted(files.length, 'pushed file')} of ${minion}`
  await confirmDeletion(what, options)
  for (const { id } of files)
    await api().call('DELETE /v1/minions/{id}/files/{file}', { params: { id: minion, file: id } })
  print(options, files, () => `Deleted ${what}.`)
}
