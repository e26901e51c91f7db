export const MINION_KINDS = [
  'minion.stale',
  'minion.unconfigured',
  'minion.drifted',
  'minion.failing',
  'minion.unhealthy',
  'minion.os_eol',
  'minion.reboot_required',
  'minion.vulnerable',
] as const

/** Alerts about what the service runs by itself. See `automation.ts`. */
export const AUTOMATION_KINDS = ['schedule.stopped', 'schedule.failing', 'reactor.stopped', 'reactor.failing'] as const
export type AutomationKind = (typeof AUTOMATION_KINDS)[number]

export const KINDS = [...MINION_KINDS, 'gateway.away', ...AUTOMATION_KINDS] as const

/** Such an alert has `schedule:NAME` or `reactor:ENVIRONMENT` in place of a minion's id, which cannot hold a colon. */
export const isAutomation = (subject: string): boolean => subject.includes(':')
