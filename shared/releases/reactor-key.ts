import { boundsOf } from '../access/confine.ts'
import { actsAlike, type Caller, type Principal } from '../access/scope.ts'
import type { Deps } from '../deps.ts'
import { mutateWith } from '../occurrences/record.ts'
import { type Environment, environmentKey } from './environments.ts'

/** The key that brought the current release here. Its reactor has that key's rights, also after a rollback by another. */
export const reactorKeyOf = ({ history, release }: Environment): Principal | undefined =>
  history.find((arrival) => arrival.release === release)?.key

/** A push that changes nothing still hands the reactor to its key, or a revoked key could be replaced only by an edit. */
export async function takeOverReactor(deps: Deps, caller: Caller, name: string, release: string): Promise<void> {
  if (!Object.hasOwn(caller.tenant.reactorTags ?? {}, name)) return
  await mutateWith(deps, environmentKey(caller.tenant.id, name), (found, tell) => {
    if (found?.release !== release || actsAlike(reactorKeyOf(found), caller.key)) return undefined
    tell({ type: 'reactor.take-over', by: caller, subject: name, detail: { was: reactorKeyOf(found)?.name ?? null } })
    const pusher = { key: caller.key, bounds: boundsOf(caller) }
    const history = found.history.map((each) => (each.release === release ? { ...each, ...pusher } : each))
    return { ...found, history }
  })
}
