/** `npm run cost [-- --minions N]`: counts what each operation uses, and prices a month of it on AWS. */
import { parseArgs } from 'node:util'
import { table } from '../cli/print.ts'
import { COMMAND_MS } from './cost/minion.ts'
import { measureOperations } from './cost/operations.ts'
import { PRICES_DATED, priceOf, sumOf, UNITS, type Usage } from './cost/prices.ts'

const { values } = parseArgs({ options: { minions: { type: 'string', default: '250' } } })
const size = Number(values.minions)
if (!Number.isInteger(size) || size < 5 || size > 5000) throw new Error('--minions takes a number from 5 to 5000')

const DAYS = 30
const MINUTES = DAYS * 24 * 60
const FLEET = 1000
const EVERY_HALF_HOUR = FLEET * 48 * DAYS
const TROUBLES = 20 * DAYS
/** The counted feed is small, so the processor's time for a real one's update is assumed. */
const IMPORT_SECONDS = 10

const { used, checkInSeconds } = await measureOperations(size)
const checkIns = (FLEET * MINUTES * 60) / checkInSeconds

const idle = sumOf(
  // Lambda keeps five long polls of 20 s open on the queue. The five alarms read six metrics.
  [1, { secrets: 1, alarmMetrics: 6, sqsRequests: MINUTES * 3 * 5 }],
  [MINUTES, used.sweep],
)
const connected = sumOf(
  [1, idle],
  [1, { iotMinutes: FLEET * MINUTES, customMetrics: 1 }],
  [checkIns, used.checkIn],
  [FLEET * DAYS, used.reconnection],
  [FLEET * DAYS, used.alertsLook],
)
// A job stands in for a check-in.
const busy = (operation: Usage): Usage => sumOf([1, connected], [EVERY_HALF_HOUR, operation], [-checkIns, used.checkIn])
const months: [string, Usage, number?][] = [
  ['Idle', idle, 2],
  ['1,000 minions, no jobs', connected],
  ['+ a command to all every half hour', busy(used.fleetCommand), 19],
  ['+ 48 commands to all in one hour of each day', sumOf([1, connected], [EVERY_HALF_HOUR, used.bunchedCommand]), 21],
  ['+ a highstate on all every half hour', busy(used.fleetHighstate)],
  ['+ a job of its own for each minion every half hour', busy(used.singleCommand)],
  ['A million jobs, each for one minion', sumOf([1e6, used.singleCommand]), 35],
  ['A million that nobody waits for', sumOf([1e6, used.unwaitedCommand])],
  [
    'Beside: a package report a day, of which one a week has a change',
    sumOf([(FLEET * DAYS * 6) / 7, used.samePackages], [(FLEET * DAYS) / 7, used.changedPackages]),
  ],
  [
    'Beside: an advisory feed that changes every hour',
    sumOf([FLEET * 24 * DAYS, used.feedChange], [24 * DAYS, { gbSeconds: IMPORT_SECONDS }]),
  ],
  ['Beside: 20 checks a day that fail and recover', sumOf([TROUBLES, used.checkTrouble])],
  ['Beside: a schedule with a turn every half hour', sumOf([48 * DAYS, used.scheduleTurn])],
  ['Beside: a webhook for those alerts and jobs', sumOf([2 * TROUBLES + 48 * DAYS, used.webhookMessage])],
  ['Beside: mail to a contact about those alerts', sumOf([TROUBLES, used.mailedTrouble])],
]

const counts = [
  'httpRequests',
  'invocations',
  'readUnits',
  'writeUnits',
  'sqsRequests',
  'iotMessages',
  's3Puts',
] as const
console.log(
  `Counted on ${size} simulated minions, whose commands take ${COMMAND_MS / 1000} s. Prices of ${PRICES_DATED}.\n`,
)
console.log(
  table<[string, Usage]>(
    Object.entries(used),
    {
      operation: ([name]) => name,
      ...Object.fromEntries(counts.map((unit) => [unit, ([, usage]: [string, Usage]) => usage[unit]?.toFixed(1)])),
      '$ a million': ([, usage]) => (priceOf(usage) * 1e6).toFixed(2),
    },
    '',
  ),
)
for (const [name, usage, target] of months) {
  const dollars = priceOf(usage)
  const missed = target !== undefined && dollars >= target
  if (missed) process.exitCode = 1
  const parts = UNITS.map((unit) => ({ unit, dollars: priceOf({ [unit]: usage[unit] }) }))
    .filter((part) => part.dollars >= 0.05)
    .sort((a, b) => b.dollars - a.dollars)
  console.log(
    `\n${name}: $${dollars.toFixed(2)}${name.startsWith('A million') ? '' : ' a month'}${target ? ` (target $${target}: ${missed ? 'MISSED' : 'met'})` : ''}`,
  )
  console.log(`  ${parts.map((part) => `${part.unit} ${part.dollars.toFixed(2)}`).join(', ')}`)
}
