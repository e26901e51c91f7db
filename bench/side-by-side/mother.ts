/** The built `mother up`, as a user starts it, with minions from its own install.sh. */

import { strictEqual } from 'node:assert'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { createClient } from '../../functions/api/client.ts'
import type { FeedEvent } from '../../shared/events/feed.ts'
import type { StartedJob } from '../../shared/jobs/schemas.ts'
import { installMinion, type Ran, runProcess, saltEnv } from '../../test/support/salt.ts'
import { Daemon } from './processes.ts'
import { post, type Setting, type Side, startMinion } from './side.ts'

/** The feed's own wait looks less often than a reaction takes. */
const LOOK_MS = 10

export async function startMother(setting: Setting, name: string, checkout: string): Promise<Side> {
  const { dir, project, salt } = setting
  const program = join(checkout, 'dist/cli/mother.js')
  const profile = { XDG_CONFIG_HOME: join(dir, 'config') }
  const up = [program, 'up', '--data', join(dir, 'service'), '--demo', '0', '--port', '0', '--json']
  const { url, key }: { url: string; key: string } = JSON.parse(await new Daemon(process.execPath, up, profile).line())
  const api = createClient({ url, key })
  const cli = (...args: string[]): Promise<Ran> => runProcess(process.execPath, [program, ...args], saltEnv(profile))
  async function publish(): Promise<void> {
    const { code, stderr } = await cli('push', project)
    strictEqual(code, 0, stderr)
  }
  await publish()
  let cursor: string | undefined

  return {
    name,
    dir,
    publish,
    async join(id) {
      const { token } = await api.call('POST /v1/tokens', { body: {} })
      await installMinion({ url, token, id, salt, dir: join(dir, 'minions') })
      const minion = startMinion(setting, id)
      await minion.until(
        async () => (await api.call('GET /v1/minions/{id}', { params: { id } })).presence === 'connected',
      )
      return minion
    },
    async run(tgt, fun) {
      const body = { tgt, tgtType: tgt === '*' ? 'glob' : 'list', fun }
      const job = await post<StartedJob>(`${url}/v1/jobs?wait=24`, { authorization: `Bearer ${key}` }, body)
      if (!job.done) throw new Error(`job ${job.jid} has not ended: ${JSON.stringify(job.counts)}`)
      return Object.fromEntries(Object.entries(job.minions).map(([id, run]) => [id, run.return ?? undefined]))
    },
    async react(tgt, word) {
      cursor ??= (await api.call('GET /v1/events', { query: { timeout: 0 } })).cursor
      await post(
        `${url}/v1/jobs`,
        { authorization: `Bearer ${key}` },
        { tgt, fun: 'event.send', arg: ['bench/ask', { word }] },
      )
      for (;;) {
        await sleep(LOOK_MS)
        const feed: { events: FeedEvent[]; cursor: string } = await api.call('GET /v1/events', {
          query: { cursor, timeout: 0 },
        })
        cursor = feed.cursor
        const returned = feed.events.find(({ tag, data }) => tag.includes('/ret/') && data.fun === 'test.echo')
        if (!returned) continue
        const job = await api.call('GET /v1/jobs/{jid}', { params: { jid: `${returned.data.jid}` } })
        return strictEqual(job.minions[tgt]?.return, word)
      }
    },
    pingByCli: (id) => cli('run', '--static', '--out=json', '-L', id, 'test.ping'),
  }
}
