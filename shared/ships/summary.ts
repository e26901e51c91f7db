/** Says how a ship ended. The words go to webhooks too, so they hold no secret. */

import type { Verdict } from '../jobs/schemas.ts'
import { counted } from '../wording.ts'
import { passedIn } from './next-step.ts'
import type { ShipStatus } from './schemas.ts'
import type { Member, Ship } from './ship.ts'
import { named } from './wording.ts'

type Ending = { verdict: Verdict; summary: string }

function sentenceOn(members: Member[], statuses: ShipStatus[], say: (names: string) => string): string[] {
  const ids = members.filter(({ status }) => statuses.includes(status)).map(({ id }) => id)
  return ids.length ? [say(named(ids))] : []
}

function checksOf(members: Member[]): string {
  if (members.some(({ checks }) => checks === undefined)) return ', though not all could be checked'
  if (members.some(({ note }) => note)) return ', but checks that failed before the ship still fail'
  const notRun = [...new Set(members.flatMap(({ broken = [] }) => broken))]
  if (notRun.length) return `. That release has no check ${named(notRun)}, so what failed was NOT checked again`
  const without = members.filter(({ checks }) => checks === 0).length
  if (without === members.length) return '; no checks are declared, so none ran'
  return `, and the checks pass${without ? ` (${counted(without, 'minion')} without any)` : ''}`
}

function shipped({ environment, release }: Ship, members: Member[]): Ending {
  const passed = passedIn(members)
  const doubts = [
    ...sentenceOn(members, ['unhealthy'], (names) => `Checks still fail on ${names}.`),
    ...sentenceOn(members, ['unchecked'], (names) => `Not checked: ${names}.`),
    ...sentenceOn(
      members,
      ['away', 'waiting'],
      (names) => `Not reached: ${names}. Ship again, or their next highstate applies it unchecked.`,
    ),
  ]
  const first = `Release ${release} is now current in ${environment} and applied on ${counted(passed.length, 'minion')}${checksOf(passed)}.`
  return { verdict: doubts.length ? 'incomplete' : 'succeeded', summary: [first, ...doubts].join(' ') }
}

function stopped({ environment, release, previous, former: held, cancelled }: Ship, members: Member[]): Ending {
  const restored = members.filter(({ status }) => status === 'restored')
  const former = previous ? `release ${previous}` : 'the release of base'
  const noFormer =
    previous === release
      ? 'It was the current release already; to go back, ship an earlier one with --release'
      : 'There is no former release to go back to'
  const sentences = [
    ...sentenceOn(members, ['not-restored'], (names) => `Going back did NOT restore ${names}.`),
    ...sentenceOn(members, ['restored'], (names) => `Went back to ${former} on ${names}${checksOf(restored)}.`),
    ...sentenceOn(
      members,
      ['failed', 'checking', 'shipped', 'unchecked', 'unhealthy'],
      (names) => `The release stays applied on ${names}. ${noFormer}.`,
    ),
    ...sentenceOn(members, ['gone'], (names) => `Left as it was, since it no longer reads ${environment}: ${names}.`),
  ]
  const pointer = previous
    ? `The environment ${environment} ${held === previous ? 'is back' : 'stays'} at ${former}.`
    : `The environment ${environment} still has no release.`
  const verdict = cancelled && !members.some(({ status }) => status === 'not-restored') ? 'incomplete' : 'failed'
  return { verdict, summary: [...(sentences.length ? sentences : ['No minion was changed.']), pointer].join(' ') }
}

export const endingOf = (ship: Ship, members: Member[]): Ending => (ship.stop ? stopped : shipped)(ship, members)
