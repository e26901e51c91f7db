import { Command } from 'commander'
import manifest from '../package.json' with { type: 'json' }
import { examplesOf, withExamples } from './command.ts'
import { register as alert } from './commands/alert.ts'
import { register as apikey } from './commands/apikey.ts'
import { register as audit } from './commands/audit.ts'
import { register as backup } from './commands/backup.ts'
import { register as category } from './commands/category.ts'
import { register as completion } from './commands/completion.ts'
import { register as webConsole } from './commands/console.ts'
import { register as cp } from './commands/cp.ts'
import { register as deploy } from './commands/deploy.ts'
import { register as doctor } from './commands/doctor.ts'
import { register as events } from './commands/events.ts'
import { register as formula } from './commands/formula.ts'
import { register as gateway } from './commands/gateway.ts'
import { register as init } from './commands/init.ts'
import { register as job } from './commands/job.ts'
import { register as key } from './commands/key.ts'
import { register as login } from './commands/login.ts'
import { register as mail } from './commands/mail.ts'
import { register as member } from './commands/member.ts'
import { register as migrate } from './commands/migrate.ts'
import { register as minion } from './commands/minion.ts'
import { register as nodegroup } from './commands/nodegroup.ts'
import { register as oidc } from './commands/oidc.ts'
import { register as orchestrate } from './commands/orchestrate.ts'
import { register as pillar } from './commands/pillar.ts'
import { register as push } from './commands/push.ts'
import { register as reactor } from './commands/reactor.ts'
import { register as release } from './commands/release.ts'
import { register as run } from './commands/run.ts'
import { register as saltgui } from './commands/saltgui.ts'
import { register as saltify } from './commands/saltify.ts'
import { register as schedule } from './commands/schedule.ts'
import { register as ship } from './commands/ship.ts'
import { register as tenant } from './commands/tenant.ts'
import { register as token } from './commands/token.ts'
import { register as up } from './commands/up.ts'
import { register as webhook } from './commands/webhook.ts'

/** As the help page shows them. A newcomer needs only the first group, in its order. */
const COMMANDS = {
  'Your first site:': [up, init, token, ship, pillar, alert, member, webConsole],
  'If you know Salt:': [migrate, run, job, key, nodegroup, orchestrate, reactor, events, cp, gateway, saltify, saltgui],
  'Servers and releases:': [minion, category, push, release, formula, schedule],
  'Access and notices:': [login, apikey, oidc, audit, mail, webhook],
  'Running Mother:': [deploy, doctor, backup, tenant, completion],
}

export function createProgram(): Command {
  const program = new Command('mother')
    .description('A Salt master that nobody has to run.')
    .version(manifest.version)
    .enablePositionalOptions()
    .exitOverride()
    .showHelpAfterError('Add --help for usage and an example.')
    .configureHelp({ subcommandTerm: (each) => each.name() })
    .addHelpText('afterAll', ({ command }) => ['\nExamples:', ...examplesOf(command)].join('\n  '))
  withExamples(
    program,
    'mother init node shop',
    'mother ship shop --env production',
    "mother run '*' test.ping",
    'mother token create --help',
  )
  for (const [heading, commands] of Object.entries(COMMANDS)) {
    program.commandsGroup(heading)
    for (const register of commands) register(program)
  }
  program.helpCommand(true)
  return program
}
