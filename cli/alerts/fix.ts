import type { Client } from '../../functions/api/client.ts'
import { isFixable } from '../../shared/alerts/fixable.ts'
import { MAX_FIX_MINIONS, type NewFix } from '../../shared/alerts/schemas.ts'
import { messageOf } from '../../shared/errors.ts'
import type { Rollout } from '../../shared/jobs/schemas.ts'
import type { JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { CliError, EXIT, exitCodeOf } from '../errors.ts'
import { note, print } from '../print.ts'
import { confirm } from '../prompt.ts'
import { conclude, documentOf } from '../run/conclude.ts'
import { openPrinter } from '../run/printer.ts'
import { patience, type Watched, watchJob } from '../run/watch.ts'

interface FixOptions extends JsonOption, Rollout, Omit<NewFix, 'alerts'> {
  all?: boolean
  category?: string
  test?: boolean
  yes?: boolean
}

async function chosen(client: Client, ids: string[], { all, category }: FixOptions): Promise<string[]> {
  if (ids.length > 0 === !!all || (category && !all)) {
    throw new CliError('give the ids of alerts, or else --all and perhaps --category', EXIT.usage)
  }
  if (!all) return ids
  const found = (await client.all('GET /v1/alerts', { query: { kind: 'minion.vulnerable', category } })).filter(
    isFixable,
  )
  if (found.length === 0)
    throw new CliError(
      "no alert has a fix for the system's packages; `mother alert show ID` says what to do about an application",
      EXIT.noMatch,
    )
  if (found.length > MAX_FIX_MINIONS) note(`Taking ${MAX_FIX_MINIONS} of ${found.length}; run it again for the rest.`)
  return found.slice(-MAX_FIX_MINIONS).map(({ id }) => id)
}

export async function fix(ids: string[], options: FixOptions): Promise<number> {
  const { json, advisory, severity, canary, batch, maxFailures } = options
  const client = api()
  const body = { alerts: await chosen(client, ids, options), advisory, severity }
  const { job, plan, leftOut } = await client.call('POST /v1/fixes', { body })
  for (const { minion, reason } of leftOut) note(`${minion}: ${reason}`)

  const [printer, signal] = [await openPrinter({ json }), patience(undefined)]
  const watch = { api: client, printer, flags: {}, signal, keepReturns: true }
  note(`Test run ${job.jid}:`)
  const test = await watchJob(watch, job)
  let rollout: Watched | undefined
  try {
    if (options.test || test.cutShort !== undefined) return conclude(test, printer, {})
    const passed = [...test.runs.values()].some(({ status }) => status === 'succeeded')
    const tried = passed ? (await client.call('GET /v1/fixes/{jid}', { params: { jid: job.jid } })).plan : {}
    const ready = Object.keys(tried).length
    if (!ready && test.job.verdict !== 'succeeded') return conclude(test, printer, {})
    if (!ready) throw new CliError("the minions' repositories offer nothing newer; check their sources, or try later")
    if (test.job.verdict !== 'succeeded') note('Minions where the test run did not succeed are left out.')

    await confirm(`Upgrade these packages on ${ready === 1 ? '1 minion' : `${ready} minions`}?`, options)
    const approval = { params: { jid: job.jid }, body: { rollout: { canary, batch, maxFailures } }, retry: true }
    const started = await client.call('POST /v1/fixes/{jid}/apply', approval)
    note(`Rollout ${started.jid}:`)
    rollout = await watchJob(watch, started)
    const tested = { running: EXIT.incomplete, incomplete: EXIT.incomplete, failed: EXIT.failed, succeeded: EXIT.ok }
    return conclude(rollout, printer, {}) || tested[test.job.verdict]
  } catch (error) {
    // With --json, the one document is the one below.
    note(`error: ${messageOf(error)}`)
    return exitCodeOf(error)
  } finally {
    const document = { plan, leftOut, test: documentOf(test), rollout: rollout ? documentOf(rollout) : null }
    if (json) print({ json }, document, () => '')
  }
}
