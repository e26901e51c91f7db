/** `npm run test:all` sets this. `npm test` leaves out the slowest files and repeats, so as to end within half an hour. */
export const ALL = process.env.TEST_ALL === '1'

export const SLOWEST_FILES = [
  'test/parity/minion-*.test.ts',
  'test/e2e/{install-packages,migration,minion-outages,minion-upgrade}.test.ts',
  'test/release/upgrade.test.ts',
]

/** The cases of a table that this lane runs: all of them, or the first `count`. */
export const inThisLane = <T>(cases: T[], count = 1): T[] => (ALL ? cases : cases.slice(0, count))
