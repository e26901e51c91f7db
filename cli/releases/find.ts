import type { Client } from '../../functions/api/client.ts'
import { CliError } from '../errors.ts'

/** An environment's name stands for its current release. */
export async function releaseOf(client: Client, text: string): Promise<string> {
  const rows = await client.all('GET /v1/releases')
  const row = rows.find(({ id }) => id === text) ?? rows.find((each) => each.current && each.environment === text)
  if (!row) throw new CliError(`${text} is neither a release nor an environment; see \`mother release list\``)
  return row.id
}

/** The environment that a push from this folder would go to. */
export async function environmentOf(dir: string, named: string | undefined): Promise<string> {
  return named ?? (await (await import('../project/config.ts')).readConfig(dir)).environment ?? 'base'
}
