/** Stored values whose minion, nodegroup or category was deleted. */

import type { Command } from 'commander'
import { firstFew } from '../../shared/wording.ts'
import { command, type JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { CliError, EXIT } from '../errors.ts'
import { note, print } from '../print.ts'
import { confirm } from '../prompt.ts'
import { type ScopeOptions, scoped, scopeOf, TOKEN, tokenIdOf } from './scope.ts'

interface Choice extends JsonOption {
  id?: string
  yes?: boolean
}

const NAMED = 5

const some = (names: string[]): string => firstFew(names, NAMED)

/** For after a command that may have detached values, such as `key delete`. */
export async function noteDetached(scopes: string[]): Promise<void> {
  const query = { state: 'detached' as const, scope: scopes.length === 1 ? scopes[0] : undefined }
  const detached = new Set((await api().all('GET /v1/pillar/values', { query })).map(({ scope }) => scope))
  const found = [...new Set(scopes)].filter((scope) => detached.has(scope))
  if (found.length === 0) return
  note(`The stored pillar values of ${some(found)} now apply to nobody; see \`mother pillar hand-on\` and \`discard\`.`)
}

async function choose(scope: string, wanted: string | undefined): Promise<{ id: string; keys: string[] }> {
  const values = (await api().all('GET /v1/pillar/values', { query: { scope } })).filter(
    ({ state, id }) => state !== 'attached' && id === (wanted ?? id),
  )
  const [id, ...others] = new Set(values.map((value) => value.id))
  if (!id)
    throw new CliError(`${scope} has no such detached values; see \`mother pillar list --detached\``, EXIT.noMatch)
  if (others.length) {
    throw new CliError(`${scope} has had several holders; choose one with --id: ${some([id, ...others])}`, EXIT.usage)
  }
  return { id, keys: values.map(({ key }) => key) }
}

const choosing = (verb: Command): Command =>
  verb.option('--id <id>', 'which ones, if the name has had several holders').option('-y, --yes', 'do not ask')

export function registerDetached(pillar: Command): void {
  scoped(
    choosing(
      command(
        pillar,
        'hand-on <scope>',
        'Give detached values to whoever has their name now, or to another that you name',
        'mother pillar hand-on minion:db01',
        'mother pillar hand-on nodegroup:web --category production',
      ),
    ),
  )
    .option(...TOKEN)
    .action(async (scope: string, options: Choice & ScopeOptions & { token?: string }) => {
      const { id, keys } = await choose(scope, options.id)
      const to = scopeOf(options) ?? scope
      await confirm(`Give ${some(keys)} to ${to}?`, options)
      const body = { scope, id, to, token: await tokenIdOf(options) }
      const handed = await api().call('POST /v1/pillar/detached/hand-on', { body })
      for (const warning of handed.warnings) note(`warning: ${warning}`)
      print(options, handed, () => `Gave ${some(handed.keys)} to ${to}.`)
    })

  choosing(
    command(pillar, 'discard <scope>', 'Remove detached values for good', 'mother pillar discard minion:db01'),
  ).action(async (scope: string, options: Choice) => {
    const { id, keys } = await choose(scope, options.id)
    await confirm(`Remove ${some(keys)} for good?`, options)
    await api().call('DELETE /v1/pillar/detached', { query: { scope, id } })
    print(options, { scope, id, keys, deleted: true }, () => `Removed ${some(keys)}.`)
  })
}
