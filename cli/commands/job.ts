import { type Command, InvalidArgumentError } from 'commander'
import { command } from '../command.ts'
import { oneOf, positive } from '../parsers.ts'
import { addOutputFlags, addStartFlags, EXIT_HELP } from '../run/flags.ts'

const JID = '20260131093000123456'
const actions = () => import('../run/job.ts')

function jid(text: string): string {
  if (!/^\d{20}$/.test(text.trim())) throw new InvalidArgumentError('A jid is 20 digits; see `mother job list`.')
  return text.trim()
}

export function register(program: Command): void {
  const job = program.command('job').description('List, show, wait for, cancel and retry jobs')
  const onJob = (verb: string, description: string, example = '') =>
    command(job, verb, description, `mother job ${verb} ${JID}${example}`).argument('<jid>', "the job's id", jid)

  command(job, 'list', 'List jobs, newest first', "mother job list --minion web1 --function 'state.*' --verdict failed")
    .option('--minion <id>', 'only jobs that targeted this minion')
    .option('--function <glob>', 'only these functions')
    .option('--key <name>', 'only jobs sent with this API key')
    .option(
      '--verdict <verdict>',
      'running, succeeded, failed or incomplete',
      oneOf(['running', 'succeeded', 'failed', 'incomplete']),
    )
    .option('--limit <n>', 'at most so many', positive, 25)
    .action(async ({ function: fun, ...options }) => (await actions()).listJobs({ ...options, fun }))

  const show = onJob('show', 'Show a job and its returns so far', ' --minion web1').option(
    '--minion <id>',
    'only this one',
  )
  addOutputFlags(show, { waits: false }).action(async (id: string) => (await actions()).showJob(id, show))

  const wait = onJob('wait', "Print a job's returns as they arrive, and exit with its verdict", ' -t 10m')
  addOutputFlags(wait)
    .addHelpText('after', EXIT_HELP)
    .action(async (id: string) => {
      process.exitCode = await (await actions()).waitForJob(id, wait)
    })

  onJob('cancel', 'Cancel the runs of a job that have not started', ' --kill')
    .option('--kill', 'also kill those that are running')
    .action(async (id: string, options) => (await actions()).cancelJob(id, options))

  const retry = onJob('retry', 'Run a finished job again, on the minions where it did not succeed')
  addOutputFlags(addStartFlags(retry))
    .addHelpText('after', EXIT_HELP)
    .action(async (id: string) => {
      process.exitCode = await (await actions()).retryJob(id, retry)
    })
}
