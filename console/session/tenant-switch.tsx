import { options, plainChoices } from '../ui/fields.tsx'
import { enter, useSession } from './credential.ts'
import { useHeld } from './held.ts'

/** Shown while this browser holds a member's login to some other tenant. */
export function TenantSwitch({ current }: { current: string }) {
  const others = useHeld().filter(({ tenant }) => tenant !== current)
  if (useSession().operator || others.length === 0) return null
  function choose(name: string): void {
    const chosen = others.find(({ tenant }) => tenant === name)
    if (chosen) enter(chosen.key, '/')
  }
  return (
    <select aria-label="Switch tenant" value={current} onChange={({ target }) => choose(target.value)}>
      {options(plainChoices([current, ...others.map(({ tenant }) => tenant)].sort()))}
    </select>
  )
}
