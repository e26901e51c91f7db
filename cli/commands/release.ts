import type { Command } from 'commander'
import { sizeText } from '../../shared/releases/limits.ts'
import type { ReleaseDetail } from '../../shared/releases/schemas.ts'
import { settingRows } from '../../shared/releases/setting-rows.ts'
import type { Settings } from '../../shared/releases/settings.ts'
import { command, type JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { wholeNumber } from '../parsers.ts'
import { note, print, table, when } from '../print.ts'
import { filesText, moveText } from '../project/report.ts'
import { confirm, YES } from '../prompt.ts'
import { releaseOf } from '../releases/find.ts'

type EnvOption = JsonOption & { env: string }
type MoveOptions = JsonOption & { replaces?: string }

const REPLACES = ['--replaces <release>', 'refuse unless this is still the current release there'] as const

const settingLines = (settings: Settings | null | undefined): string[] =>
  settingRows(settings).map(({ name, value }) => `  setting ${name}: ${value}`)

function detailText({
  id,
  time,
  by,
  message,
  environments,
  states,
  pillar,
  manifest,
  pillarFiles,
  needsPillarGateway,
  pillarSettings,
}: ReleaseDetail): string {
  const files = Object.entries(manifest.files).map(([path, { mode, size }]) => {
    const link = Object.hasOwn(manifest.links, path) ? ` -> ${manifest.links[path]}` : ''
    return `  ${mode.toString(8).padStart(4, '0')} ${sizeText(size).padStart(9)}  ${path}${link}`
  })
  return [
    `Release ${id}, pushed ${when(time)} by ${by}${message ? `: ${message}` : ''}`,
    `In: ${environments.map(({ name, current }) => (current ? `${name} (current)` : name)).join(', ')}`,
    `States: ${filesText(states)}`,
    ...settingLines(manifest.settings),
    ...files,
    `Pillar: ${filesText(pillar)}${needsPillarGateway ? ', which need a pillar gateway' : ''}`,
    ...settingLines(pillarSettings),
    ...(pillarFiles ?? []).map((path) => `  ${path}`),
  ].join('\n')
}

export function register(program: Command): void {
  const release = program.command('release').description('See releases, and move environments between them')

  command(release, 'list', "List each environment's releases, newest first", 'mother release list --env base')
    .option('--env <name>', 'only this environment')
    .action(async (options: Partial<EnvOption>) => {
      const rows = await api().all('GET /v1/releases', { query: { environment: options.env } })
      print(options, rows, () =>
        table(
          rows,
          {
            ENVIRONMENT: (row) => row.environment,
            RELEASE: (row) => (row.current ? `${row.id} (current)` : row.id),
            ARRIVED: (row) => when(row.time),
            BY: (row) => `${row.by} (${row.how})`,
            STATES: (row) => filesText(row.states),
            MESSAGE: (row) => row.message,
          },
          'No releases; make one with `mother push`.',
        ),
      )
    })

  command(
    release,
    'show <release>',
    "Show a release's files; an environment stands for its current one",
    'mother release show base',
  ).action(async (text: string, options: JsonOption) => {
    const client = api()
    const detail = await client.call('GET /v1/releases/{id}', { params: { id: await releaseOf(client, text) } })
    print(options, detail, () => detailText(detail))
  })

  command(
    release,
    'diff <from> <to>',
    'Show the paths that differ, and the lines of states',
    'mother release diff production staging',
  )
    .option('--name-only', 'leave out the lines')
    .action(async (from: string, to: string, options: JsonOption) => {
      const client = api()
      const params = { id: await releaseOf(client, from), to: await releaseOf(client, to) }
      await (await import('../releases/diff.ts')).printDiff(client, params, options)
    })

  command(
    release,
    'promote <release>',
    'Make a release, with its pillar, current in another environment',
    'mother release promote staging --to production',
  )
    .requiredOption('--to <name>', 'the environment to move')
    .option(...REPLACES)
    .action(async (text: string, options: MoveOptions & { to: string }) => {
      const client = api()
      const body = { release: await releaseOf(client, text), replaces: options.replaces }
      const request = { params: { name: options.to }, body, retry: true }
      const move = await client.call('POST /v1/environments/{name}/promote', request)
      for (const warning of move.warnings) note(`warning: ${warning}`)
      print(options, move, () => moveText(move))
    })

  command(
    release,
    'rollback [release]',
    'Point the environment to the release before, or to the one named, and apply nothing',
    'mother release rollback --env production',
  )
    .option('--env <name>', "the environment (default: mother.yaml's, else base)")
    .option(...REPLACES)
    .option('--no-plan', 'skip the test run that names the access which the release grants')
    .option(...YES)
    .action(async (id: string | undefined, options) => {
      await (await import('../releases/rollback.ts')).rollBack(id, options)
    })

  command(
    release,
    'prune',
    'Forget earlier releases, so that their files can be collected',
    'mother release prune --env staging --keep 3',
  )
    .requiredOption('--env <name>', 'the environment')
    .option('--keep <count>', 'how many to keep, with the current one; 0 removes the environment', wholeNumber, 1)
    .option('-y, --yes', 'do not ask')
    .action(async (options: EnvOption & { keep: number; yes?: boolean }) => {
      const { env: name, keep } = options
      const client = api()
      await confirm(
        keep ? `Forget all but ${keep} of the releases of ${name}?` : `Remove ${name} and its releases?`,
        options,
      )
      const result = await client.call('POST /v1/environments/{name}/prune', { params: { name }, body: { keep } })
      print(options, result, () => `Forgot ${result.forgotten.length} of the releases of ${name}.`)
    })
}
