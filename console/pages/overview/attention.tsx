import {
  Bug,
  CalendarClock,
  CalendarOff,
  CalendarX,
  CircleCheck,
  CircleDashed,
  CircleX,
  ClockAlert,
  GitCompareArrows,
  HeartPulse,
  KeyRound,
  type LucideIcon,
  Power,
  ShieldX,
  Unplug,
  Webhook,
  Wrench,
  Zap,
  ZapOff,
} from 'lucide-react'
import { Link } from 'react-router'
import type { Tone } from '../../ui/status.tsx'
import { number } from '../../ui/text.tsx'
import { type Alert, KINDS } from '../alerts/kinds.ts'
import type { Fleet } from './overview.tsx'

interface Concern {
  label: string
  icon: LucideIcon
  tone: Tone
  to: string
  count: number
  ids?: string[]
}

/** Every kind of alert has a card, so that none can be open while the page says that all is well. */
const ALERTS: Record<Alert['kind'], [LucideIcon, Tone, conformity?: 'failing' | 'drifted']> = {
  'gateway.away': [Unplug, 'bad'],
  'minion.stale': [ClockAlert, 'bad'],
  'minion.unhealthy': [HeartPulse, 'bad'],
  'minion.vulnerable': [Bug, 'bad'],
  'minion.failing': [CircleX, 'bad', 'failing'],
  'minion.os_eol': [CalendarX, 'bad'],
  'minion.drifted': [GitCompareArrows, 'warn', 'drifted'],
  'minion.unconfigured': [CircleDashed, 'warn'],
  'minion.reboot_required': [Power, 'warn'],
  'schedule.stopped': [CalendarOff, 'bad'],
  'schedule.failing': [CalendarClock, 'bad'],
  'reactor.stopped': [ZapOff, 'bad'],
  'reactor.failing': [Zap, 'bad'],
}

/** Worst first. */
function concernsOf(fleet: Fleet): Concern[] {
  const alerts = (Object.keys(ALERTS) as Alert['kind'][]).map((kind) => {
    const [icon, tone, conformity] = ALERTS[kind]
    const card = { label: KINDS[kind], icon, tone }
    // A highstate's result counts whether or not an alert is open for it.
    return conformity && fleet[conformity].count > 0
      ? { ...card, to: `/minions?conformity=${conformity}`, ...fleet[conformity] }
      : { ...card, to: `/alerts?kind=${kind}`, count: 0, ...fleet.alerts[kind] }
  })
  const stopped = fleet.stoppedAutoFixes
  const all: Concern[] = [
    ...alerts,
    { label: 'Failing webhooks', icon: Webhook, tone: 'bad', to: '/webhooks', count: fleet.failingWebhooks },
    { label: 'Stopped fixes', icon: Wrench, tone: 'bad', to: '/categories', count: stopped.length, ids: stopped },
    { label: 'Pending keys', icon: KeyRound, tone: 'warn', to: '/keys?status=pending', ...fleet.pendingKeys },
    { label: 'Denied keys', icon: ShieldX, tone: 'warn', to: '/keys?status=denied', ...fleet.deniedKeys },
  ]
  return ['bad', 'warn'].flatMap((wanted) => all.filter(({ tone, count }) => tone === wanted && count > 0))
}

export function Attention({ fleet }: { fleet: Fleet }) {
  const concerns = concernsOf(fleet)
  if (concerns.length === 0) {
    return (
      <div className="notice good">
        <CircleCheck />
        <p>Nothing needs your attention.</p>
      </div>
    )
  }
  return (
    <section className="attention" aria-label="Needs attention">
      {concerns.map(({ label, icon: Icon, tone, to, count, ids }) => (
        <Link key={label} className={`card ${tone}`} to={to}>
          <span>
            <Icon />
            {label}
          </span>
          <b>{number(count)}</b>
          <small>{ids?.join(', ')}</small>
        </Link>
      ))}
    </section>
  )
}
