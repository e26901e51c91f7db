/** What the pages of a plan and of a ship share. */
import type { Group, PlanView, ShipView } from '../../../shared/ships/schemas.ts'
import { groupTitle } from '../../../shared/ships/wording.ts'
import { REFRESH_MS } from '../../api.ts'
import { Fold } from '../../ui/fold.tsx'
import { Card } from '../../ui/page.tsx'
import { Badge } from '../../ui/status.tsx'
import { When } from '../../ui/text.tsx'
import { Diff } from '../../ui/value.tsx'

const OPEN_AT_FIRST = 5

export const whileRunning = (found: { verdict: string } | undefined) =>
  found ? found.verdict === 'running' && 2000 : REFRESH_MS

export function planCounts({
  apply,
  counts: { changed, absent, ...others },
}: PlanView): Record<string, number | undefined> {
  return { ...others, [apply ? 'changed' : 'would-change']: changed, away: absent }
}

export const factsOf = ({ release, previous, message, createdAt, user }: PlanView | ShipView) => ({
  Release: <code>{release}</code>,
  'In place of': previous && previous !== release ? <code>{previous}</code> : false,
  Message: message ?? false,
  Started: (
    <>
      <When time={createdAt} /> by {user}
    </>
  ),
})

export function Groups({ groups, applied }: { groups: Group[]; applied: boolean }) {
  return groups.map((group) => (
    <Card key={group.minions[0]} title={groupTitle(group, applied)}>
      {group.errors.length > 0 && (
        <div className="padded">
          <Diff text={group.errors.join('\n')} />
        </div>
      )}
      {[...group.states.entries()].map(([at, state]) => (
        <Fold
          key={at}
          open={at < OPEN_AT_FIRST && state.detail !== ''}
          summary={
            <>
              <Badge status={state.failed ? 'failed' : applied ? 'changed' : 'would-change'} />
              <code>{state.function}</code>
              <span>{state.name === state.id ? state.id : `${state.id} (${state.name})`}</span>
            </>
          }
        >
          {state.detail && <Diff text={state.detail} />}
        </Fold>
      ))}
      {group.moreStates > 0 && <p className="padded muted">And {group.moreStates} more.</p>}
    </Card>
  ))
}
