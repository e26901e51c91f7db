import { type Command, Option } from 'commander'
import { command } from '../command.ts'
import { filled } from '../parsers.ts'
import { YES } from '../prompt.ts'
import { addProjectFlags } from './push.ts'

const FROM_A_FOLDER = ['states', 'pillar', 'update', 'message']

const releaseOption = (): Option =>
  new Option('--release <release>', "an existing release, or an environment's current one, in place of the folder")
    .argParser(filled)
    .conflicts(FROM_A_FOLDER)

export function register(program: Command): void {
  const plan = command(
    program,
    'plan [dir]',
    "Show what a project would change on an environment's minions, by a test run",
    'mother plan . --env production',
    'mother plan . --env production --markdown',
    'mother plan . --env production --target web1 --apply',
  )
  addProjectFlags(plan)
    .addOption(releaseOption())
    .option('--target <target>', 'only these minions: a glob, ids with commas, or a compound target', filled)
    .option('--apply', 'apply it to the target for real, and run the checks; its next highstate undoes that')
    .addOption(new Option('--markdown', 'print Markdown, for a pull request').conflicts('json'))
    .action(async (dir: string | undefined, options) => {
      process.exitCode = await (await import('../ships/plan.ts')).plan(dir, options)
    })

  const ship = command(
    program,
    'ship [dir]',
    'Plan, ask, then roll out: a canary, then batches, each checked; go back on a failure',
    'mother ship . --env staging',
    'mother ship --release staging --env production --yes',
    'mother ship --watch --env production',
  )
  const starting = ['release', 'force', ...FROM_A_FOLDER]
  addProjectFlags(ship)
    .addOption(releaseOption())
    .option(...YES)
    .option('--force', 'go on although the test run failed, as it may where one state needs what another installs')
    .addOption(new Option('--watch', "follow the environment's latest ship, or show how it ended").conflicts(starting))
    .addOption(new Option('--cancel', 'stop the ship that is under way, and go back').conflicts([...starting, 'watch']))
    .action(async (dir: string | undefined, options) => {
      process.exitCode = await (await import('../ships/ship.ts')).ship(dir, options)
    })
}
