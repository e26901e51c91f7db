import type { Command } from 'commander'
import type { MinionView } from '../../shared/inventory/schemas.ts'
import { command, type JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { CliError, EXIT } from '../errors.ts'
import { IF_VERSION } from '../if-version.ts'
import { duration, list, pairs } from '../parsers.ts'
import { note, print, table, when } from '../print.ts'
import { addTargetFlags, type RunFlags } from '../run/flags.ts'
import { targetOf } from '../run/request.ts'
import { addUpgradeCommand } from '../upgrade.ts'

interface SetOptions extends JsonOption {
  category?: string | false
  label?: Record<string, string>
  removeLabel?: string[]
  contact?: string | false
  ifVersion?: number
}

const asText = (value: unknown): string | undefined => (typeof value === 'string' ? value : JSON.stringify(value))

function describe(minion: MinionView): string {
  const facts = {
    Category: minion.category && `${minion.category} (by ${minion.categorySource})`,
    Labels: Object.entries(minion.labels)
      .map(([name, value]) => `${name}=${value}`)
      .join(', '),
    Contact: minion.contact,
    Nodegroups: minion.nodegroups.join(', '),
    Presence: minion.presence,
    'Last seen': when(minion.lastSeen),
    Conformity: minion.conformity && `${minion.conformity.status} (job ${minion.conformity.jid})`,
    Route: minion.route,
    Extension: minion.extension && `${minion.extension.version} (${minion.extension.status})`,
    Enrolled: when(minion.enrolledAt),
  }
  return [minion.id, ...Object.entries(facts).map(([name, value]) => `  ${`${name}:`.padEnd(12)}${value || '-'}`)].join(
    '\n',
  )
}

const AFTER_A_MOVE =
  'Its cached pillar and files are purged, on the machine at its next contact. Only a rebuild removes what states wrote there, and its logs.'

export function register(program: Command): void {
  const minion = program.command('minion').description('See what is known of minions with no job sent, and assign them')

  addTargetFlags(
    command(
      minion,
      'list [target]',
      'List accepted minions',
      'mother minion list',
      "mother minion list -C 'web* and G@os:Debian' --grains osrelease",
    ),
  )
    .optionsGroup('Output:')
    .option('--grains <names>', 'show these top-level grains', list)
    .action(async (text: string | undefined, options: RunFlags & { grains?: string[] }) => {
      const { tgt, ...kind } = targetOf(text ?? '*', options)
      if (text === undefined && kind.tgtType !== 'glob') throw new CliError('give a target after that flag', EXIT.usage)
      const { grains = ['os', 'osrelease'] } = options
      const minions = await api().all('GET /v1/minions', {
        query: { ...kind, tgt: `${tgt}`, grains: grains.join(), limit: 1000 },
      })
      print(options, minions, () =>
        table(
          minions,
          {
            ID: (each) => each.id,
            CATEGORY: (each) => each.category,
            PRESENCE: (each) => each.presence,
            'LAST SEEN': (each) => when(each.lastSeen),
            CONFORMITY: (each) => each.conformity?.status,
            ROUTE: (each) => each.route,
            EXTENSION: (each) => each.extension?.status,
            NODEGROUPS: (each) => each.nodegroups,
            ...Object.fromEntries(grains.map((name) => [name, (each: MinionView) => asText(each.grains[name])])),
          },
          text === undefined ? 'No minions. Enrol one with `mother token create`.' : 'No minions matched the target.',
        ),
      )
    })

  command(minion, 'show <id>', 'Show a minion, with its grains', 'mother minion show web01').action(
    async (id: string, options: JsonOption) => {
      const found = await api().call('GET /v1/minions/{id}', { params: { id } })
      const grains = Object.keys(found.grains)
        .sort()
        .map((name) => `    ${name}: ${asText(found.grains[name])}`.replaceAll('\n', '\\n'))
      print(options, found, () => [describe(found), '  Grains:', ...grains].join('\n'))
    },
  )

  command(
    minion,
    'checks <id>',
    "List a minion's checks as it last reported them; `mother run TARGET mother.checks` runs them now",
    'mother minion checks web01',
  ).action(async (id: string, options: JsonOption) => {
    const checks = await api().all('GET /v1/minions/{id}/checks', { params: { id } })
    print(options, checks, () =>
      table(
        checks,
        {
          CHECK: (each) => each.name,
          KIND: (each) => each.kind,
          STATUS: (each) => each.status,
          SINCE: (each) => when(each.since),
          REASON: (each) => each.reason,
        },
        `${id} has reported no checks. Formulas and the pillar mother_checks declare them, and a highstate starts them.`,
      ),
    )
  })

  command(
    minion,
    'set <id>',
    "Assign a minion's category, labels or contact",
    'mother minion set web01 --category production --label role=web',
  )
    .option('--category <name>', 'put it in this category')
    .option('--no-category', "leave it to the categories' rules")
    .option('--label <name=value>', 'give it this label; may be repeated', pairs)
    .option('--remove-label <names>', 'take these labels away', list)
    .option('--contact <text>', 'whom its alerts name; an address in it is asked whether it wants them by mail')
    .option('--no-contact', 'remove the contact')
    .option(...IF_VERSION)
    .action(async (id: string, { json, category, label, removeLabel, contact, ifVersion }: SetOptions) => {
      if ([category, label, removeLabel, contact].every((option) => option === undefined)) {
        throw new CliError('nothing to set; give --category, --label, --remove-label or --contact', EXIT.usage)
      }
      const body = {
        category: category === false ? null : category,
        labels: { ...Object.fromEntries((removeLabel ?? []).map((name) => [name, null])), ...label },
        contact: contact === false ? null : contact,
        ifVersion,
      }
      const client = api()
      const before = category === undefined ? undefined : await client.call('GET /v1/minions/{id}', { params: { id } })
      const changed = await client.call('PATCH /v1/minions/{id}', { params: { id }, body, retry: true })
      print({ json }, changed, () => describe(changed))
      if (before && before.category !== changed.category) note(AFTER_A_MOVE)
    })

  addUpgradeCommand(minion)

  addTargetFlags(
    command(
      minion,
      'compare <target>',
      "Show what would differ under Mother for a master's minions, in pillar and the highstate; applies nothing",
      "mother minion compare '*'",
      'mother minion compare web01 --reveal',
    ),
  )
    .optionsGroup('Output:')
    .option('--reveal', 'show the values, which is audited')
    .action(async (text: string, options: RunFlags & { reveal?: boolean }) => {
      const { compareAll } = await import('../compare.ts')
      await compareAll(targetOf(text, options), options)
    })

  command(
    minion,
    'adopt <ids...>',
    'Move minions from their master to direct enrolment, one by one; one that differs or fails stays, and ends the command',
    'mother minion adopt web01 web02',
  )
    .option('--timeout <time>', 'how long each has to report after its restart (2m if not given)', duration)
    .option('--no-compare', 'move them even if their pillar or states would differ')
    .action(async (ids: string[], options: JsonOption & { timeout?: number; compare: boolean }) => {
      const { adoptAll } = await import('../adopt.ts')
      await adoptAll(ids, options)
    })
}
