import { readFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { CliError } from './errors.ts'

export interface Profile {
  url: string
  key?: string | undefined
  operatorKey?: string | undefined
  /** The key of each tenant that was logged in to, so that `mother login --tenant` can go back to it. */
  tenants?: Record<string, string> | undefined
  /** PEM of a local CA that the service's certificate comes from. */
  ca?: string | undefined
}

export const PROFILE_FORMAT = 1

export function profilePath(): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'mother', 'profile.json')
}

export function readProfile(): Profile | undefined {
  const path = profilePath()
  try {
    const { format = PROFILE_FORMAT, ...profile } = JSON.parse(readFileSync(path, 'utf8').trim())
    if (format <= PROFILE_FORMAT && typeof profile.url === 'string') return profile
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    if (code === 'ENOENT' || code === 'ENOTDIR') return undefined
    if (code) throw new CliError(`cannot read ${path} (${code}); correct its permissions, or set XDG_CONFIG_HOME`)
  }
  throw new CliError(
    `${path} is not a profile that this version can read; upgrade Mother, or move it away and log in again`,
  )
}

/** Saved keys go only to the URL that they were saved for. */
export function profileFor(url: string): Profile {
  const saved = readProfile()
  return saved?.url === url ? saved : { url }
}
