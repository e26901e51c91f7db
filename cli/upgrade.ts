/** `mother minion upgrade`: a rollout of `mother.upgrade` to the minions that have an old extension. */

import type { Command } from 'commander'
import { UPGRADE, UPGRADE_ROLLOUT } from '../shared/minions/upgrade.ts'
import { firstFew } from '../shared/wording.ts'
import { command } from './command.ts'
import { api } from './connection.ts'
import { CliError, EXIT } from './errors.ts'
import { duration, share, wholeNumber } from './parsers.ts'
import { note, print } from './print.ts'
import { addOutputFlags, addStartFlags, addTargetFlags, EXIT_HELP, type RunFlags } from './run/flags.ts'
import { rolloutOf, targetOf } from './run/request.ts'

const MAX_NAMED = 10

export function addUpgradeCommand(minion: Command): void {
  const upgrading = command(
    minion,
    'upgrade [target]',
    'Upgrade the minions that have an old extension, as a rollout',
    'mother minion upgrade',
    "mother minion upgrade 'web*' -b 10% --queue-for 2h",
  )
  const { batch, canary, maxFailures } = UPGRADE_ROLLOUT
  addTargetFlags(upgrading)
    .optionsGroup('Rollout (run by the service, whether or not you wait):')
    .option('-b, --batch <n|n%>', 'upgrade so many at a time', share, batch)
    .option('--canary <n|n%>', 'upgrade so many first, and go on only if all succeed', share, `${canary}`)
    .option('--max-failures <n>', 'skip the rest once more than so many have failed', wholeNumber, maxFailures)
    .optionsGroup('Job:')
    .option('--queue-for <time>', 'include the minions that are away, and wait so long for each, as 2h', duration)
  addOutputFlags(addStartFlags(upgrading))
    .addHelpText('after', EXIT_HELP)
    .action(async (text: string | undefined, flags: RunFlags) => {
      process.exitCode = await upgrade(text, flags)
    })
}

async function upgrade(text: string | undefined, flags: RunFlags): Promise<number> {
  const { tgt, ...kind } = targetOf(text ?? '*', flags)
  if (text === undefined && kind.tgtType !== 'glob') throw new CliError('give a target after that flag', EXIT.usage)
  const minions = await api().all('GET /v1/minions', { query: { ...kind, tgt: `${tgt}`, limit: 1000 } })
  const old = minions.filter(({ extension }) => extension?.status === 'old')
  // One that is away would fail as the canary, and so hold back all the others.
  const away = old.filter(({ presence }) => presence === 'away' && !flags.queueFor).map(({ id }) => id)
  const ids = old.map(({ id }) => id).filter((id) => !away.includes(id))
  if (away.length > 0) {
    const named = firstFew(away, MAX_NAMED)
    note(`Away, so left with an old extension: ${named}. Run this again when they are back, or add --queue-for.`)
  }

  if (ids.length === 0) {
    const [verdict, code, line] = nothingSent(minions.length, away.length)
    print(flags, { jid: null, verdict, minions: {} }, () => line)
    return code
  }
  const [{ runJob }, { patience }] = await Promise.all([import('./run/run-job.ts'), import('./run/watch.ts')])
  const job = { tgt: ids, tgtType: 'list', fun: UPGRADE, rollout: rolloutOf(flags), queueFor: flags.queueFor } as const
  const code = await runJob(api(), job, flags, patience(flags.timeout))
  return code === EXIT.ok && away.length > 0 ? EXIT.incomplete : code
}

function nothingSent(matched: number, away: number): [verdict: string, code: number, line: string] {
  if (matched === 0) return ['no_match', EXIT.noMatch, 'No minions matched the target.']
  if (away > 0) return ['incomplete', EXIT.incomplete, 'No job was sent.']
  return ['succeeded', EXIT.ok, 'No minion has an old extension.']
}
