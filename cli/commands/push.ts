import type { Command } from 'commander'
import { command, type JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { filled } from '../parsers.ts'
import { note, print } from '../print.ts'
import type { PushOptions } from '../project/push.ts'
import { progressLine, pushText } from '../project/report.ts'

const layered = (dir: string, before?: string[] | false): string[] => [...(before || []), filled(dir)]

export function addProjectFlags(to: Command): Command {
  return to
    .option('--env <name>', "the environment (default: mother.yaml's, else base)")
    .option('--states <dir>', 'a states folder; may be repeated, and the first to have a path wins', layered)
    .option('--pillar <dir>', 'a pillar folder; may be repeated in the same way', layered)
    .option('--no-pillar', 'push no pillar, even where the environment has some')
    .option('--update', 'take the latest commits of the git roots in mother.yaml, and lock them')
    .option('-m, --message <text>', 'a line to remember the release by')
}

export function register(program: Command): void {
  const push = command(
    program,
    'push [dir]',
    "Make a project's states and pillar the current release of an environment, and apply nothing",
    'mother push .',
    'mother push /srv --env staging --dry-run',
    'mother push --states /srv/states --pillar /srv/secrets',
  )
  addProjectFlags(push)
    .option('--dry-run', 'show the difference, and change nothing')
    .action(async (dir: string | undefined, options: PushOptions & JsonOption) => {
      const client = api(dir ?? options.states?.[0])
      const { pushProject } = await import('../project/push.ts')
      const progress = progressLine(process.stderr)
      const report = await pushProject(client, dir ?? '.', { ...options, onProgress: progress.show }).finally(
        progress.clear,
      )
      for (const warning of report.warnings) note(`warning: ${warning}`)
      print(options, report, () => pushText(report))
    })
}
