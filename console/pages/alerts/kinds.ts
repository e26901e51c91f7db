import type { ItemOf } from '../../api.ts'

export type Alert = ItemOf<'GET /v1/alerts'>

export const KINDS: Record<Alert['kind'], string> = {
  'minion.stale': 'Stale',
  'minion.unhealthy': 'Unhealthy',
  'minion.vulnerable': 'Vulnerable',
  'minion.failing': 'Failing',
  'minion.drifted': 'Drifted',
  'minion.unconfigured': 'Unconfigured',
  'minion.os_eol': 'End of life',
  'minion.reboot_required': 'Reboot required',
  'gateway.away': 'Gateway away',
  'schedule.stopped': 'Schedule stopped',
  'schedule.failing': 'Schedule failing',
  'reactor.stopped': 'Reactor stopped',
  'reactor.failing': 'Reactor failing',
}
