import type { Caller } from '../../../shared/access/scope.ts'
import { chunks, inParallel } from '../../../shared/batches.ts'
import type { Deps } from '../../../shared/deps.ts'
import { cursorAt, cursorPast, type FeedEvent } from '../../../shared/events/feed.ts'
import { findAsyncCall } from '../../../shared/jobs/async-calls.ts'
import { readEvents } from '../../../shared/jobs/deferred-events.ts'
import type { StoredReturn } from '../../../shared/jobs/job.ts'
import { findJobAndRun } from '../../../shared/jobs/lookup.ts'
import { loadReturn } from '../../../shared/jobs/return-store.ts'
import { seesTarget, shareOf } from '../../../shared/jobs/rights.ts'
import { returnFor } from '../../../shared/jobs/salt-results.ts'
import { unstash } from '../../../shared/jobs/stash.ts'
import { asSeenBy, jobView } from '../../../shared/jobs/views.ts'
import { type Dict, saltArguments, stamp } from '../../../shared/salt/call-values.ts'
import { WITHHELD } from '../../../shared/salt/tags.ts'
import { SECOND } from '../../../shared/time.ts'
import { masterJson } from './answer.ts'

const WAIT = 20 * SECOND
const MAX_EVENTS = 200
const MAX_BYTES = 3 * 2 ** 20
const MAX_RETURN_BYTES = 256 * 1024
/** The returns of these functions are left out of the stream, as streams get logged. They can be read from the job. */
const RETURNS_SECRETS = /pillar|passw|secret|private|^(sdb|vault|gpg|x509|nacl|config|environ|shadow)\./

type SaltEvent = [tag: string, data: Dict]

/**
 * API Gateway sends only whole answers, so the stream ends at the first events, and the client comes back with the last
 * id. Each id is a cursor of the feed.
 */
export async function eventStream(deps: Deps, caller: Caller, lastEventId: string | undefined): Promise<Response> {
  let position = lastEventId || cursorAt(deps.now())
  const { events, cursor } = await readEvents(deps, caller, position, WAIT)
  const frames: string[] = []
  let bytes = 0
  let given = 0
  for (const batch of chunks(events.slice(0, MAX_EVENTS), 16)) {
    if (bytes > MAX_BYTES) break
    const translated = await inParallel(batch, async (event) => ({ event, salt: await inSalt(deps, caller, event) }))
    for (const { event, salt } of translated) {
      const before = position
      position = given + 1 === events.length ? cursor : cursorPast(position, event)
      const frame = salt
        .map((each, at) => frameOf(each, event.time, at === salt.length - 1 ? position : before))
        .join('')
      bytes += Buffer.byteLength(frame)
      if (given > 0 && bytes > MAX_BYTES) break
      frames.push(frame)
      given++
    }
  }
  const body = `retry: 400\n${events.length ? frames.join('') : `id: ${cursor}\n\n`}`
  return new Response(body, { headers: { 'content-type': 'text/event-stream;charset=utf-8' } })
}

/** A frame has no `event:` line, because SaltGUI hears only unnamed messages. */
const frameOf = ([tag, data]: SaltEvent, time: string, id: string): string =>
  `tag: ${tag}\ndata: ${masterJson({ tag, data: { ...data, _stamp: stamp(time) } })}\nid: ${id}\n\n`

async function inSalt(deps: Deps, caller: Caller, { tag, data, time }: FeedEvent): Promise<SaltEvent[]> {
  const [, kind, jid = '', step] = /^salt\/(job|run|wheel)\/(\d{20})\/(new$|ret$|ret\/)/.exec(tag) ?? []
  if (kind === 'job' && step === 'new') {
    const { kwarg, ...rest } = data
    return [
      [jid, { minions: data.minions }],
      [tag, { ...rest, arg: saltArguments({ arg: data.arg, kwarg }) }],
    ]
  }
  if (kind === 'job') return [[tag, { cmd: '_return', ...data, ...(await returnOf(deps, caller, jid, `${data.id}`)) }]]
  if (step === 'ret') {
    const call = RETURNS_SECRETS.test(`${data.fun}`) ? undefined : await findAsyncCall(deps, caller, jid)
    const value = call && fits(call.value) ? await loadReturn(deps, caller.tenant.id, call.value) : WITHHELD
    return [[tag, { ...data, return: value }]]
  }
  if (/^salt\/minion\/[^/]+\/start$/.test(tag)) {
    return [[tag, { ...data, cmd: '_minion_event', pretag: null, tag, data: `Minion ${data.id} started at ${time}` }]]
  }
  return [[tag, data]]
}

/** The feed holds no return; it is read from the job, if the key may see that. */
async function returnOf(deps: Deps, caller: Caller, jid: string, id: string): Promise<Dict> {
  const tenant = caller.tenant.id
  const { job, run } = await findJobAndRun(deps, caller, jid, id)
  const { scope } = caller
  const share = job ? shareOf(caller, job) : 'none'
  if (!job || !run?.value || share === 'none') return { return: WITHHELD }
  const own =
    share === 'whole' ||
    (await unstash(deps, tenant, job.targets)).some((each) => each[0] === id && seesTarget(caller, job, each))
  const secret = [job.shown.fun].flat().some((fun) => RETURNS_SECRETS.test(fun))
  const value = own && !secret && fits(run.value) ? await returnFor(deps, scope, job, run.value) : WITHHELD
  const args = share === 'whole' ? saltArguments(asSeenBy(scope, jobView(job))) : [WITHHELD]
  return { fun_args: args, user: job.shown.user, return: value, out: run.out }
}

const fits = ({ size }: StoredReturn): boolean => size <= MAX_RETURN_BYTES
