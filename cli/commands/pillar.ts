import { type Command, Option } from 'commander'
import type { PillarEntry } from '../../shared/pillar/schemas.ts'
import { command, type JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { pairs } from '../parsers.ts'
import type { RenderOptions } from '../pillar/render.ts'
import type { ValueOptions } from '../pillar/value.ts'
import { note, print, table, when } from '../print.ts'

interface ScopeOptions extends JsonOption {
  tenant?: boolean
  category?: string
  nodegroup?: string
  minion?: string
}

const SCOPES = {
  tenant: ['--tenant', 'for all minions'],
  category: ['--category <name>', 'for the minions of a category'],
  nodegroup: ['--nodegroup <name>', 'for the members of a shared nodegroup'],
  minion: ['--minion <id>', 'for one minion'],
} as const

function scoped(target: Command): Command {
  for (const [name, [flags, description]] of Object.entries(SCOPES)) {
    target.addOption(new Option(flags, description).conflicts(Object.keys(SCOPES).filter((other) => other !== name)))
  }
  return target
}

/** An empty name, as from an unset shell variable, is refused by the service: it must not mean the whole tenant. */
function scopeOf(options: ScopeOptions): string | undefined {
  const kind = (['category', 'nodegroup', 'minion'] as const).find((each) => options[each] !== undefined)
  return kind ? `${kind}:${options[kind]}` : options.tenant ? 'tenant' : undefined
}

/** Text that could be taken for something else is quoted. */
function cell(value: unknown): string {
  const plain = typeof value === 'string' && /^(?!(true|false|null)$)[\p{L}*/][^\s"]*$/u.test(value)
  return plain ? value : JSON.stringify(value).replace(/ (?= )/g, '\\u0020')
}

function printPillar(options: JsonOption, view: { entries: PillarEntry[]; warnings: string[] }): void {
  for (const warning of view.warnings) note(`warning: ${warning}`)
  print(options, view, () =>
    table(
      view.entries,
      { KEY: (entry) => entry.key, FROM: (entry) => entry.source, VALUE: (entry) => cell(entry.value) },
      'The pillar is empty.',
    ),
  )
}

export function register(program: Command): void {
  const pillar = program.command('pillar').description("Store values and secrets, and see minions' pillar")

  scoped(
    command(
      pillar,
      'set <key> [value]',
      'Store a value, for all minions unless narrowed. With no value, ask for it or read standard input',
      'mother pillar set db:password --category production',
      'mother pillar set tls:key --minion web01 --file web01.key',
      "mother pillar set ntp:servers --yaml '[a.example.com, b.example.com]'",
    ),
  )
    .option('--file <path>', 'take the value from a file')
    .option('--yaml', 'read the value as YAML')
    .addOption(new Option('--text', 'keep a whole number, true or false as text').conflicts('yaml'))
    .action(async (key: string, written: string | undefined, options: ScopeOptions & ValueOptions) => {
      const client = api()
      const { readValue } = await import('../pillar/value.ts')
      const body = { scope: scopeOf(options) ?? 'tenant', key, value: await readValue(written, options) }
      const change = await client.call('PUT /v1/pillar/values', { body })
      for (const warning of change.warnings) note(`warning: ${warning}`)
      const whom = body.scope === 'tenant' ? 'every minion of the tenant' : body.scope
      print(options, change, () => (change.changed ? `Set ${key} for ${whom}.` : `${key} is already so for ${whom}.`))
    })

  scoped(
    command(pillar, 'unset <key>', 'Remove a stored value, or all under a key', 'mother pillar unset db --minion db01'),
  ).action(async (key: string, options: ScopeOptions) => {
    const change = await api().call('DELETE /v1/pillar/values', { query: { scope: scopeOf(options) ?? 'tenant', key } })
    print(options, change, () => `Removed ${key} from ${change.scope}.`)
  })

  scoped(command(pillar, 'list', 'List stored values', 'mother pillar list --category production'))
    .option('--reveal', 'show the values; this is audited')
    .action(async (options: ScopeOptions & { reveal?: boolean }) => {
      const values = await api().all('GET /v1/pillar/values', {
        query: { scope: scopeOf(options), reveal: options.reveal },
      })
      print(options, values, () =>
        table(
          values,
          {
            SCOPE: (each) => each.scope,
            KEY: (each) => each.key,
            'SCOPE CHANGED': (each) => `${when(each.updatedAt)} by ${each.updatedBy}`,
            VALUE: (each) => cell(each.value),
          },
          'No stored values. Add one with `mother pillar set`.',
        ),
      )
    })

  command(pillar, 'show <minion>', "Show a minion's pillar, and where each key comes from", 'mother pillar show web01')
    .option('--reveal', 'show the values, and the whole of an error; this is audited')
    .option('--env <name>', "compile from this environment (default: its category's)")
    .action(async (id: string, options: JsonOption & { reveal?: boolean; env?: string }) => {
      const query = { reveal: options.reveal, pillarenv: options.env }
      printPillar(options, await api().call('GET /v1/minions/{id}/pillar', { params: { id }, query }))
    })

  command(
    pillar,
    'render [dir]',
    "Check a project's pillar and render it for an invented minion, with no service",
    'mother pillar render . --id web01 --category production --grain os_family=Debian',
  )
    .option('--id <id>', "the minion's id (default: the one in --grains, else minion)")
    .option('--grains <file>', 'its grains, as YAML or JSON, such as the output of grains.items')
    .option('--grain <name=value>', 'one more grain; may be repeated', pairs)
    .option('--category <name>', 'its category')
    .option('--label <name=value>', 'one of its labels; may be repeated', pairs)
    .option('--nodegroups <file>', "nodegroups, as in a master's configuration")
    .option('--env <name>', "the environment (default: mother.yaml's, else base)")
    .action(async (dir: string | undefined, options: JsonOption & RenderOptions) => {
      const { renderFolder } = await import('../pillar/render.ts')
      printPillar(options, await renderFolder(dir ?? '.', options))
    })
}
