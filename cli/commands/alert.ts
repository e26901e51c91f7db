import { type Command, InvalidArgumentError } from 'commander'
import { ECOSYSTEMS } from '../../shared/advisories/applications/ecosystems.ts'
import { command } from '../command.ts'
import { IF_VERSION } from '../if-version.ts'
import { duration, oneOf, positive, share, wholeNumber } from '../parsers.ts'
import { YES } from '../prompt.ts'

export const RATINGS = ['negligible', 'low', 'medium', 'high', 'critical']
const STATUSES = ['unresolved', 'open', 'acknowledged', 'snoozed', 'muted', 'resolved', 'all']
const ID = '3puoyk2mw4zq7hxc'

const alerts = () => import('../alerts/alerts.ts')
const advisories = () => import('../alerts/advisories.ts')

function alertId(text: string): string {
  const id = text.trim().toLowerCase()
  if (!/^[a-z2-7]{16}$/.test(id)) throw new InvalidArgumentError("That is no alert's id; see `mother alert list`.")
  return id
}

const kind = (text: string): string => text.toLowerCase().replace(/^(?!\w+\.)/, 'minion.')

const alertIds = (text: string, before: string[] = []): string[] => [...before, alertId(text)]

export function register(program: Command): void {
  const alert = program.command('alert').description('Find stale and vulnerable minions, and fix them')

  command(
    alert,
    'list',
    'List alerts, newest first',
    'mother alert list',
    'mother alert list --kind stale --status all',
  )
    .option('--status <status>', STATUSES.join(', '), oneOf(STATUSES), 'unresolved')
    .option('--kind <kind>', 'such as minion.stale, or stale', kind)
    .option('--minion <id>', 'only those of this minion')
    .option('--category <name>', 'only those in this category')
    .option('--limit <n>', 'at most so many', positive)
    .option('--all-tenants', 'of each tenant that you have logged in to')
    .action(async (options) => (await alerts()).listAlerts(options))

  command(alert, 'show', 'Show an alert', `mother alert show ${ID}`)
    .argument('<id>', "the alert's id", alertId)
    .action(async (id: string, options) => (await alerts()).showAlert(id, options))

  const verb = (action: 'acknowledge' | 'snooze' | 'mute' | 'resume', description: string, example = '') =>
    command(alert, action, description, `mother alert ${action} ${ID}${example}`)
      .argument('<id>', "the alert's id", alertId)
      .action(async (id: string, { json, for: seconds }) =>
        (await alerts()).handleAlert(id, action === 'snooze' ? { action, seconds } : { action }, { json }),
      )
  verb('acknowledge', 'Stop reminders, until there is a new advisory').alias('ack')
  verb('snooze', 'Stop reminders for a while', ' --for 3d').option('--for <time>', 'for how long', duration, 86_400)
  verb('mute', 'Send nothing more about this kind of alert on this minion')
  verb('resume', 'Undo acknowledge, snooze or mute').alias('unmute')

  command(alert, 'mutes', 'List standing mutes, which outlast their alerts', 'mother alert mutes').action(
    async (options) => (await alerts()).listMutes(options),
  )
  command(alert, 'lift <minion>', 'Lift a standing mute', 'mother alert lift web1 stale')
    .argument('<kind>', 'such as minion.stale, or stale', kind)
    .action(async (minion: string, kind, options) => (await alerts()).liftMute(minion, kind, options))

  command(
    alert,
    'fix',
    'Upgrade just the affected system packages: a test run, a question, then a rollout',
    `mother alert fix ${ID}`,
    'mother alert fix --all --category staging --advisory CVE-2024-6387 --yes',
  )
    .argument('[id...]', 'minion.vulnerable alerts', alertIds)
    .option('--all', 'every alert that has a fix and is neither snoozed nor muted')
    .option('--category <name>', 'with --all: only in this category')
    .option('--advisory <id>', 'only the packages that this advisory or CVE affects')
    .option('--severity <severity>', 'only the packages with a fix for something at least this bad', oneOf(RATINGS))
    .option('--test', 'stop after the test run')
    .option('-y, --yes', 'do not ask')
    .option('--canary <n|n%>', 'upgrade so many first (default: 1)', share)
    .option('-b, --batch <n|n%>', 'then so many at a time (default: 10%)', share)
    .option('--max-failures <n>', 'skip the rest once more than so many have failed (default: 0)', wholeNumber)
    .action(async (ids: string[], options) => {
      process.exitCode = await (await import('../alerts/fix.ts')).fix(ids, options)
    })

  command(alert, 'check <minion>', 'Show every advisory that matches a minion', 'mother alert check web1').action(
    async (id: string, options) => (await advisories()).check(id, options),
  )

  command(alert, 'feeds', 'Show how current each feed of advisories is', 'mother alert feeds').action(async (options) =>
    (await advisories()).listFeeds(options),
  )

  const rule = alert.command('rule').description('Count packages as vulnerable by rules of your own')
  command(rule, 'list', 'List rules', 'mother alert rule list').action(async (options) =>
    (await advisories()).listRules(options),
  )
  command(
    rule,
    'set <name>',
    'Create or replace a rule; without --package or --below, change only what is given',
    'mother alert rule set old-wp --package wordpress --below 6.5',
  )
    .alias('add')
    .option('--package <name>', 'a package, or its source')
    .option('--ecosystem <name>', `for an application's package: ${ECOSYSTEMS.join(', ')}`, oneOf(ECOSYSTEMS))
    .option('--below <version>', 'the first version that is good')
    .option('--severity <severity>', `${RATINGS.join(', ')} (default: high)`, oneOf(RATINGS))
    .option('--note <text>', 'say why')
    .option(...IF_VERSION)
    .action(async (name: string, options) => (await advisories()).setRule(name, options))
  command(rule, 'delete <name>', 'Delete a rule', 'mother alert rule delete old-wp')
    .option(...YES)
    .action(async (name: string, options) => (await advisories()).deleteRule(name, options))
}
