import type { Advisory } from '../advisories/schemas.ts'
import type { AlertView } from './schemas.ts'

/** Whether a fix has packages to try. Snoozing or muting an alert keeps its minion out of fixes that do not name it. */
export const isFixable = ({ status, detail }: Pick<AlertView, 'status' | 'detail'>): boolean =>
  !!detail.fixable && (status === 'open' || status === 'acknowledged')

/** Is shown where a fixed version would be. */
export const noFix = (advisories: Pick<Advisory, 'malicious'>[]): string =>
  advisories.some(({ malicious }) => malicious) ? 'malware' : 'no fix yet'
