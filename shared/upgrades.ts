/**
 * The steps that bring stored items up to date; `kinds.ts` says which kind has which. A step is given an item's own
 * fields, and calls no other code, as it must give the same result in every later release.
 */

export type Fields = Record<string, unknown>
export type Upgrade = (fields: Fields) => Fields

/** Version 1 listed a hash for each use, which made a much used token large. */
export const countTokenUses: Upgrade = ({ spent, ...token }) => ({
  ...token,
  used: Array.isArray(spent) ? spent.length : 0,
})

/** Version 1 told the holders of an id apart by the time of their enrolment alone. */
export const nameEnrolment: Upgrade = (minion) => ({ enrolment: `${minion.enrolledAt}`, ...minion })

/** No field changes. The version keeps out a release that would write the item and leave its replicas behind. */
export const requireReplicas: Upgrade = (fields) => fields
