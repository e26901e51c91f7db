import { isDeepStrictEqual } from 'node:util'
import { messageOf } from '../../shared/errors.ts'
import { randomId, sha256 } from '../../shared/hash.ts'
import { quotaAdvice, workersFor } from '../../shared/stack/concurrency.ts'
import type { Profile } from '../profile.ts'
import { brokerChecks } from './broker-checks.ts'
import { type Check, type Finding, type Patience, runChecks, until } from './checks.ts'
import { Visit } from './visit.ts'

function serviceChecks(visit: Visit, url: string): Check[] {
  const { patience, id } = visit
  const broker = brokerChecks(visit)
  const value = randomId(64)
  const content = Buffer.from(JSON.stringify(value))
  const upload = { sha256: sha256(content), size: content.length }
  let uploaded = false

  return [
    {
      name: 'api',
      async run() {
        const where = await visit.arrive()
        // Left now, so that the wait for the timer overlaps the other checks.
        await visit.api.call('PUT /v1/doctor/probe')
        return `${url} answers; working in ${where}`
      },
      remedy: "use the operator key or an admin key with no limits; if it answers 5xx, read the API's log",
    },
    {
      name: 'capacity',
      needs: ['api'],
      async run() {
        const { lambda } = await visit.api.call('GET /v1/doctor/capacity')
        if (!lambda) return 'the service runs in one process, under no quota'
        const { quota, workers } = lambda
        const share = `the worker takes up to ${workers} of ${quota} Lambda instances`
        if (workers > workersFor(quota)) throw new Error(`${share}, which can starve the API`)
        const unused =
          workers < workersFor(quota) ? 'deploying with that as lambdaConcurrency gives it more' : undefined
        return [share, quotaAdvice(quota) ?? unused].filter(Boolean).join('; ')
      },
      remedy:
        'run `mother deploy --unset lambda-concurrency`; if the API answers 5xx, check its lambda:GetAccountSettings right',
    },
    {
      name: 'mail',
      needs: ['api'],
      async run() {
        const { on, problems } = await visit.api.call('GET /v1/doctor/mail')
        if (problems.length) throw new Error(problems.join('. '))
        return on ? 'the mail service is ready; nothing was sent' : 'none is sent; --mail-from turns it on'
      },
      remedy: 'mend that, and see `mother mail list`; if the API answers 5xx, check its rights to SES',
    },
    {
      name: 'installer',
      needs: ['api'],
      async run() {
        const script = await visit.api.fetchSigned('/install.sh')
        if (!(await script.text()).startsWith('#!')) throw new Error(`/install.sh answered ${script.status}`)
        const archive = await visit.api.fetchSigned('/minion/v1/extension.tar.gz')
        if (sha256(new Uint8Array(await archive.arrayBuffer())) !== archive.headers.get('mother-sha256')) {
          throw new Error(`the extension's archive answered ${archive.status}, and does not match its hash`)
        }
        return 'the script and the extension are served whole'
      },
      remedy: 'build and deploy again; if a proxy stands in front, have it pass bodies unchanged',
    },
    {
      name: 'enrolment',
      needs: ['api'],
      run: () => visit.enrol().then(() => `enrolled ${id}`),
      remedy: "check the tenant's quota of minions, and read the API's log",
    },
    broker.certificate,
    broker.mqtt,
    broker.policy,
    broker.doorbell,
    {
      name: 'upload',
      needs: ['enrolment'],
      async run() {
        const { url, headers } = await visit.minion.call('POST /minion/v1/uploads', { body: upload })
        const put = (body: Buffer) => visit.api.fetchSigned(url, { method: 'PUT', headers, body })
        if ((await put(Buffer.alloc(content.length))).ok) throw new Error('the store took content with the wrong hash')
        const answer = await put(content)
        // Only the code: S3's own text repeats the signed request.
        const code = /<Code>(\w+)</.exec(await answer.text())?.[1] ?? answer.status
        if (!answer.ok) throw new Error(`the store refused a signed upload (${code})`)
        uploaded = true
        return 'a signed upload is taken, and only with the right hash'
      },
      remedy: "on AWS, let this machine reach S3, and check that no bucket or key policy denies the API's role",
    },
    {
      name: 'job',
      needs: ['enrolment'],
      async run() {
        const params = { jid: await visit.startJob() }
        await until(patience, 'the minion was not handed its job', () => visit.claim())
        const body = { retcode: 0, success: true, ...(uploaded ? { upload } : { return: value }) }
        await visit.minion.call('PUT /minion/v1/returns/{jid}', { params, body })
        const run = (await visit.api.call('GET /v1/jobs/{jid}', { params })).minions[id]
        const read = run?.returnUrl ? await (await visit.api.fetchSigned(run.returnUrl)).json() : run?.return
        if (read !== value) throw new Error('the return that was read is not the one that was sent')
        return 'claimed, returned and read back'
      },
      remedy: "read the API's log",
    },
    broker.presence,
    {
      name: 'pillar',
      needs: ['api'],
      async run() {
        const { pillar } = await visit.api.call('GET /v1/doctor/pillar')
        if (!isDeepStrictEqual(pillar, { answer: 42 })) throw new Error(`the sample gave ${JSON.stringify(pillar)}`)
        return 'Jinja renders in the sandbox'
      },
      remedy: "read the API's log and, on AWS, the render function's",
    },
    broker.revocation,
    {
      name: 'sweeper',
      needs: ['api'],
      async run() {
        let state = await visit.api.call('GET /v1/doctor/probe')
        const seconds = patience.seconds + 2 * state.sweepSeconds
        await until({ ...patience, seconds }, 'a due item was not taken up', async () => {
          state = await visit.api.call('GET /v1/doctor/probe')
          return !state.waiting
        }).catch((error) => {
          throw new Error(`${messageOf(error)} (last sweep: ${state.sweptAt ?? 'never'})`)
        })
        return 'a due item was found and handled'
      },
      remedy: "if the last sweep is old, check the timer and the sweeper's log; if not, read the worker's log",
    },
  ]
}

/** Takes a throw-away minion through its whole life, and cleans up even when a check fails or is interrupted. */
export async function examineDeployment(
  profile: Profile,
  patience: Patience,
  report: (finding: Finding) => void,
): Promise<Finding[]> {
  const visit = new Visit(profile, patience)
  const findings = await runChecks(serviceChecks(visit, profile.url), report, patience.signal)
  const cleanUp: Check = {
    name: 'clean-up',
    run: () => visit.leave().then(() => 'what was made for these checks is deleted'),
    remedy: `delete whichever of the tenant and the key named ${visit.id} is left`,
  }
  return [...findings, ...(await runChecks([cleanUp], report))]
}
