/** What the rows need of a master. Both are driven through the same HTTP client, and run the same `salt-minion`. */
import { once } from 'node:events'
import { Agent, type IncomingMessage, request } from 'node:http'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { type Ran, type SaltVersion, saltBin } from '../../test/support/salt.ts'
import { Daemon } from './processes.ts'

export interface Setting {
  /** An empty folder for this side alone. */
  dir: string
  /** Holds `salt/` and `pillar/`. */
  project: string
  salt: SaltVersion
  /** Only for the reactor's row, as a master then runs one more process, which reads every event. */
  reactor: boolean
}

/** Each target's return; `undefined` for one that gave none. */
export type Returns = Record<string, unknown>

export interface Side {
  name: string
  /** The service's processes name `dir/service` on their command lines, and a minion's `dir/minions/ID/`. */
  dir: string
  /** Makes the project's files, as they are now, the ones that minions read. */
  publish(): Promise<void>
  /** Gets ready for many callers at once. */
  expectCallers?(): Promise<void>
  /** Starts a new minion, and waits until it takes jobs. */
  join(id: string): Promise<Daemon>
  /** One request, which answers when the job has ended. */
  run(target: string[] | '*', fun: string): Promise<Returns>
  pingByCli(id: string): Promise<Ran>
  /** Has a minion send an event, and resolves once the service has the return of the `test.echo` that reacts to it. */
  react(id: string, word: string): Promise<void>
}

export const minionRoot = (dir: string, id: string): string => join(dir, 'minions', id)

export function startMinion({ dir, salt }: Setting, id: string): Daemon {
  const config = join(minionRoot(dir, id), 'etc/salt')
  return new Daemon(join(saltBin(salt), 'salt-minion'), ['-c', config])
}

export class Refused extends Error {}

// The timeout retires a connection before CherryPy does, at 10 s idle.
const agent = new Agent({ keepAlive: true, timeout: 5000 })

export async function post<T>(url: string, headers: Record<string, string>, body: unknown): Promise<T> {
  const json = { accept: 'application/json', 'content-type': 'application/json' }
  const sent = request(url, { method: 'POST', agent, headers: { ...json, ...headers } }).end(JSON.stringify(body))
  const [response] = (await once(sent, 'response')) as [IncomingMessage]
  const answer = await text(response)
  if ((response.statusCode ?? 500) > 299) throw new Refused(`${url} answered ${response.statusCode}: ${answer}`)
  return JSON.parse(answer)
}
