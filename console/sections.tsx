import {
  Bell,
  BookOpen,
  Building2,
  CalendarClock,
  Group,
  KeyRound,
  LayoutDashboard,
  ListChecks,
  LockKeyhole,
  type LucideIcon,
  Package,
  Play,
  Rocket,
  ScrollText,
  Server,
  SquareTerminal,
  Tags,
  UserRound,
  Users,
  Vault,
  Webhook,
  Workflow,
  Zap,
} from 'lucide-react'
import { lazy, type ReactNode } from 'react'
import { Alerts } from './pages/alerts/alerts.tsx'
import { ApiKeys } from './pages/api-keys.tsx'
import { Audit } from './pages/audit.tsx'
import { Categories } from './pages/categories.tsx'
import { Job } from './pages/jobs/job.tsx'
import { Jobs } from './pages/jobs/jobs.tsx'
import { Keys } from './pages/keys/keys.tsx'
import { Account } from './pages/members/account.tsx'
import { AllAlerts } from './pages/members/all-alerts.tsx'
import { Members } from './pages/members/members.tsx'
import { Terminal } from './pages/members/terminal.tsx'
import { Minion } from './pages/minions/minion.tsx'
import { Minions } from './pages/minions/minions.tsx'
import { Nodegroups } from './pages/nodegroups.tsx'
import { Orchestration } from './pages/orchestrations/orchestration.tsx'
import { Orchestrations } from './pages/orchestrations/orchestrations.tsx'
import { Overview } from './pages/overview/overview.tsx'
import { PillarValues } from './pages/pillar-values.tsx'
import { Reactor } from './pages/reactor.tsx'
import { Release } from './pages/releases/release.tsx'
import { Releases } from './pages/releases/releases.tsx'
import { Plan } from './pages/ships/plan.tsx'
import { Ship } from './pages/ships/ship.tsx'
import { Ships } from './pages/ships/ships.tsx'
import { Tenants } from './pages/tenants.tsx'
import { WebhookPage } from './pages/webhooks/webhook.tsx'
import { Webhooks } from './pages/webhooks/webhooks.tsx'
import type { Rights } from './session/rights.ts'

// These bring a parser each, for YAML and for Markdown.
const Run = lazy(() => import('./pages/run/run.tsx'))
const Schedules = lazy(() => import('./pages/schedules/schedules.tsx'))
const Library = lazy(() => import('./pages/library.tsx'))

export interface Section {
  path: string
  label: string
  icon: LucideIcon
  /** The heading that it stands under in the menu. */
  group: string
  page: ReactNode
  /** Pages below it, by the rest of their path. */
  below?: Record<string, ReactNode>
  needs?: 'run' | 'admin' | 'owner' | 'member'
  /** Left out of the menu. It must come last. */
  hidden?: true
}

const inGroup = (group: string, sections: Omit<Section, 'group'>[]): Section[] =>
  sections.map((section) => ({ ...section, group }))

const SECTIONS: Section[] = [
  ...inGroup('', [
    { path: '/', label: 'Overview', icon: LayoutDashboard, page: <Overview /> },
    { path: '/minions', label: 'Minions', icon: Server, page: <Minions />, below: { ':id/:tab?': <Minion /> } },
    { path: '/run', label: 'Run', icon: Play, page: <Run />, needs: 'run' },
    { path: '/jobs', label: 'Jobs', icon: ListChecks, page: <Jobs />, below: { ':jid': <Job /> } },
    {
      path: '/orchestrations',
      label: 'Orchestrations',
      icon: Workflow,
      page: <Orchestrations />,
      below: { ':jid': <Orchestration /> },
    },
    {
      path: '/schedules',
      label: 'Schedules',
      icon: CalendarClock,
      page: <Schedules />,
      below: { ':name': <Schedules /> },
    },
    { path: '/reactor', label: 'Reactor', icon: Zap, page: <Reactor /> },
    { path: '/alerts', label: 'Alerts', icon: Bell, page: <Alerts />, below: { ':tab': <Alerts /> } },
  ]),
  ...inGroup('Fleet', [
    { path: '/keys', label: 'Keys and tokens', icon: KeyRound, page: <Keys />, below: { ':tab': <Keys /> } },
    { path: '/nodegroups', label: 'Nodegroups', icon: Group, page: <Nodegroups /> },
    { path: '/categories', label: 'Categories', icon: Tags, page: <Categories /> },
  ]),
  ...inGroup('States', [
    {
      path: '/ships',
      label: 'Plans and ships',
      icon: Rocket,
      page: <Ships />,
      below: { ':id': <Ship />, 'plans/:id': <Plan /> },
    },
    { path: '/releases', label: 'Releases', icon: Package, page: <Releases />, below: { ':id': <Release /> } },
    { path: '/pillar', label: 'Pillar values', icon: Vault, page: <PillarValues /> },
    { path: '/library', label: 'Formula library', icon: BookOpen, page: <Library />, below: { ':name': <Library /> } },
  ]),
  ...inGroup('Settings', [
    {
      path: '/webhooks',
      label: 'Webhooks',
      icon: Webhook,
      page: <Webhooks />,
      below: { ':id': <WebhookPage /> },
      needs: 'owner',
    },
    { path: '/members', label: 'Members', icon: Users, page: <Members />, needs: 'admin' },
    { path: '/api-keys', label: 'API keys', icon: LockKeyhole, page: <ApiKeys />, needs: 'admin' },
    { path: '/audit', label: 'Audit log', icon: ScrollText, page: <Audit />, needs: 'owner' },
  ]),
  ...inGroup('You', [
    { path: '/all-alerts', label: 'All tenants', icon: Building2, page: <AllAlerts />, needs: 'member' },
    { path: '/account', label: 'Your account', icon: UserRound, page: <Account />, needs: 'member' },
    { path: '/terminal', label: 'Terminal', icon: SquareTerminal, page: <Terminal />, hidden: true },
  ]),
]

export const sectionsFor = (rights: Rights): Section[] => SECTIONS.filter(({ needs }) => !needs || rights[needs])

export const OPERATOR_SECTIONS = inGroup('', [
  { path: '/tenants', label: 'Tenants', icon: Building2, page: <Tenants /> },
])
