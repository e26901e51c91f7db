import type { Client } from '../../functions/api/client.ts'
import type { JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { note, print } from '../print.ts'
import { moveText } from '../project/report.ts'
import { confirm } from '../prompt.ts'
import { makePlan } from '../ships/plan.ts'
import { accessLines } from '../ships/text.ts'
import { environmentOf } from './find.ts'

export interface RollbackOptions extends JsonOption {
  env?: string
  replaces?: string
  yes?: boolean
  plan: boolean
}

/** The library's formulas name the access that they grant through this file. */
const NAMES_ACCESS = 'libmother/access.jinja'

/** Gives the release that the environment would go to, and its current one, if going there may grant access. */
async function riskyMove(client: Client, environment: string, id: string | undefined) {
  const rows = await client.all('GET /v1/releases', { query: { environment } })
  const from = rows.find(({ current }) => current)
  const to = rows.find((row) => (id ? row.id === id : row.previous))
  if (!from?.mayChange || !to || to === from) return undefined
  const { manifest } = await client.call('GET /v1/releases/{id}', { params: { id: to.id } })
  return Object.hasOwn(manifest.files, NAMES_ACCESS) ? { release: to.id, replaces: from.id } : undefined
}

/** The next highstate would give the access with nobody watching, so it is named before the environment moves. */
async function tellOfAccess(client: Client, env: string, release: string, options: RollbackOptions): Promise<void> {
  const plan = await makePlan(client, '.', { env, release }).catch((error: Error) => error)
  const isWhole = !(plan instanceof Error) && plan.verdict === 'succeeded'
  const cause = plan instanceof Error ? plan.message : `see \`mother plan --release ${release} --env ${env}\``
  const lines = [
    ...(plan instanceof Error ? [] : accessLines(plan)),
    ...(isWhole ? [] : [`warning: not every minion could say what access this grants; ${cause}`]),
  ]
  if (!lines.length) return
  note(lines.join('\n'))
  if (process.stdin.isTTY) await confirm(`Roll ${env} back to ${release}?`, options)
}

export async function rollBack(id: string | undefined, options: RollbackOptions): Promise<void> {
  const client = api()
  // It undoes a push from this folder, so it must choose the same environment.
  const name = await environmentOf('.', options.env)
  const risky = options.plan ? await riskyMove(client, name, id) : undefined
  if (risky) await tellOfAccess(client, name, risky.release, options)
  const body = { release: risky?.release ?? id, replaces: options.replaces ?? risky?.replaces }
  const move = await client.call('POST /v1/environments/{name}/rollback', { params: { name }, body })
  print(options, move, () => moveText(move))
}
