/** Fields whose values are made anew, or follow the clock. */
const FRESH =
  /^(jid|pin|url|redirectUrl|placement|cursor|hash|broker|brokerId|checkIn|lastUsedAt|lastSeen|lastSeenAt|createdAt|presence)$/

/** In these lists one more entry is a doubled record, a job that was not sent, or a right that was not given. */
const CLOSED = /\.(items|jobs|cancel|arg|environments|categories|functions)$/

/**
 * What a program that knew the answer `recorded` would miss in `actual`. Objects may gain fields, and lists entries.
 * `renamed` is told what stands for each value that was made anew.
 */
export function answerBreaks(recorded, actual, path: string, { renamed = new Map(), madeAnew = FRESH } = {}): string[] {
  function compare(was, now, at: string, fresh: boolean): string[] {
    if (was === null && fresh) return []
    if (typeof was !== 'object' || was === null) {
      if (fresh && typeof was === 'string' && was.length >= 16) renamed.set(was, now)
      const same = fresh ? typeof was === typeof now : was === now
      return same ? [] : [`${at} was ${JSON.stringify(was)} and is ${JSON.stringify(now)}`]
    }
    if (typeof now !== 'object' || now === null || Array.isArray(was) !== Array.isArray(now)) return [`${at} is gone`]
    if (Array.isArray(was) && now.length !== was.length) {
      if (now.length < was.length || CLOSED.test(at)) return [`${at} had ${was.length} entries and has ${now.length}`]
      const lost = was.filter((entry) => now.every((each) => compare(entry, each, at, fresh).length > 0))
      return lost.map((entry) => `${at} has lost ${JSON.stringify(entry)}`)
    }
    return Object.entries(was).flatMap(([name, value]) =>
      compare(value, now[name], `${at}.${name}`, fresh || FRESH.test(name) || madeAnew.test(name)),
    )
  }
  return compare(recorded, actual, path, false)
}

/** No order is promised for these lists. */
export const inOrder = (path: string, answer) =>
  /^\/v1\/(apikeys|tokens)$/.test(path) ? { items: answer.items.toSorted((a, b) => a.id.localeCompare(b.id)) } : answer
