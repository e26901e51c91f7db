/**
 * Every kind of item in the table. An item's key tells its kind, so a read is typed by the key that it is given, and
 * the table brings an older item up to date before anyone sees it.
 */

import type { ApiKey } from './access/api-keys.ts'
import type { Login } from './access/authenticate.ts'
import type { Link } from './access/browser-logins.ts'
import type { Answered, Receipt } from './access/create-once.ts'
import type { Invitation } from './access/members/invitations.ts'
import type { ForAddress } from './access/members/mailed-links.ts'
import type { Member } from './access/members/member.ts'
import type { Membership } from './access/members/memberships.ts'
import type { Provider } from './access/members/provider.ts'
import type { Attempt } from './access/members/provider-sign-in.ts'
import type { OidcRule } from './access/oidc-rules.ts'
import type { Token } from './access/tokens.ts'
import type { Feed } from './advisories/feed.ts'
import type { StoredPackages } from './advisories/packages.ts'
import type { StoredRule } from './advisories/rules.ts'
import type { News, Recipient } from './alert-mail/recipient.ts'
import type { MailRound } from './alert-mail/round.ts'
import type { MailRounds } from './alert-mail/start-rounds.ts'
import type { MailNotice } from './alert-mail/subscriber.ts'
import type { AutoFix } from './alerts/auto-fix-request.ts'
import type { ListedAlert, Unresolved } from './alerts/list.ts'
import type { Review } from './alerts/review-request.ts'
import type { Watch } from './alerts/watch.ts'
import type { StoredEntry } from './audit/audit.ts'
import type { StoredCategory } from './categories/categories.ts'
import type { Copy } from './copies/copy.ts'
import type { StoredEvent } from './events/feed.ts'
import type { FirstSending } from './events/from-minion.ts'
import type { Comparison } from './gateways/comparison.ts'
import type { ReportedId } from './gateways/gateway.ts'
import type { Mine } from './inventory/mine.ts'
import type { AsyncCall } from './jobs/async-calls.ts'
import type { Reservation } from './jobs/create.ts'
import type { Deferral } from './jobs/deferred-events.ts'
import type { InboxEntry, Job, Run } from './jobs/job.ts'
import type { ScheduledJid } from './jobs/returns.ts'
import type { Suppression } from './mail/suppression.ts'
import type { StoredChecks } from './minions/checks.ts'
import type { CompiledItem } from './minions/compiled-pillar.ts'
import type { Conformity } from './minions/conformity.ts'
import type { ReportedGrains } from './minions/grains.ts'
import type { Minion, Seen } from './minions/minion.ts'
import type { GatewayInboxEntry } from './minions/routes/gateway-inbox.ts'
import type { Thing } from './minions/things.ts'
import type { RevokedOwner } from './nodegroups/revoked-owners.ts'
import type { Nodegroup } from './nodegroups/store.ts'
import type { Revision } from './nodegroups/write.ts'
import type { Orchestration } from './orchestration/orchestration.ts'
import type { CompilerEntry } from './pillar/gateway/compilers.ts'
import type { Order } from './pillar/gateway/orders.ts'
import type { GpgKey } from './pillar/gpg-keys.ts'
import type { ScopeValues } from './pillar/values.ts'
import type { Deployment } from './platform/deployment.ts'
import type { Item } from './platform/items.ts'
import type { Partition } from './platform/layout.ts'
import type { Replica } from './platform/replicas.ts'
import type { Uptime } from './platform/uptime.ts'
import type { Environment } from './releases/environments.ts'
import type { Unfinished } from './releases/push.ts'
import type { Release } from './releases/releases.ts'
import type { ShipLock } from './releases/shipping.ts'
import type { Schedule } from './schedules/schedule.ts'
import type { Plan } from './ships/plan.ts'
import type { Ship } from './ships/ship.ts'
import type { Tenant, TenantName } from './tenants/tenant.ts'
import { countTokenUses, nameEnrolment, requireReplicas, type Upgrade } from './upgrades.ts'
import type { Delivery, Notice, QueueEntry, Sender } from './webhooks/delivery.ts'
import type { Webhook } from './webhooks/webhooks.ts'
import type { Pass } from './workflows/categories/rule-changes.ts'
import type { ReactorTrouble } from './workflows/reactor/alerts.ts'
import type { PastReaction, Reaction } from './workflows/reactor/reaction.ts'
import type { Narrowing } from './workflows/revocation/change-member.ts'
import type { Departure } from './workflows/revocation/remove-member.ts'

export interface Kind<T = Item, P extends string = string> {
  partition: P
  /** Where kinds share a partition, the sort keys of this one. A kind with no pattern has those that are left. */
  keys?: RegExp
  /** The first turns version 1 into 2, and so on. A kind's version is therefore one more than its number of steps. */
  upgrades?: Upgrade[]
  /** Never set: it only carries the type. */
  item?: T
}

const kind = <T extends Item>(declared: Kind<T, Partition>): Kind<T, Partition> => declared
const systemKind = <T extends Item>(declared: Kind<T>): Kind<T> => declared

/** A tenant's items. The names of kinds are not stored, and may change. */
export const KINDS = {
  tenant: kind<Tenant>({ partition: 'tenant', upgrades: [requireReplicas] }),
  replicas: kind<Replica>({ partition: 'replicas' }),
  apikeys: kind<ApiKey>({ partition: 'apikeys' }),
  logins: kind<Login>({ partition: 'logins' }),
  loginLinks: kind<Link>({ partition: 'logins', keys: /#link$/ }),
  invitations: kind<Invitation>({ partition: 'logins', keys: /#invitation$/ }),
  signInAttempts: kind<Attempt>({ partition: 'logins', keys: /#attempt$/ }),
  oidc: kind<OidcRule>({ partition: 'oidc' }),
  members: kind<Member>({ partition: 'members' }),
  providers: kind<Provider>({ partition: 'members', keys: /^provider$/ }),
  departures: kind<Departure>({ partition: 'members', keys: /^gone#/ }),
  narrowings: kind<Narrowing>({ partition: 'members', keys: /^narrowed#/ }),
  audit: kind<StoredEntry>({ partition: 'audit' }),
  tokens: kind<Token>({ partition: 'tokens', upgrades: [countTokenUses] }),
  minions: kind<Minion>({ partition: 'minions', upgrades: [nameEnrolment] }),
  denied: kind<Minion>({ partition: 'denied', upgrades: [nameEnrolment] }),
  things: kind<Thing>({ partition: 'things' }),
  grains: kind<ReportedGrains>({ partition: 'grains' }),
  seen: kind<Seen>({ partition: 'seen' }),
  conformity: kind<Conformity>({ partition: 'conformity' }),
  checks: kind<StoredChecks>({ partition: 'checks' }),
  comparisons: kind<Comparison>({ partition: 'comparisons' }),
  mine: kind<Mine>({ partition: 'mine' }),
  nodegroups: kind<Nodegroup>({ partition: 'nodegroups' }),
  revokedOwners: kind<RevokedOwner>({ partition: 'nodegroups', keys: /^revoked#/ }),
  categories: kind<StoredCategory>({ partition: 'categories', upgrades: [requireReplicas] }),
  environments: kind<Environment>({ partition: 'environments' }),
  shipLocks: kind<ShipLock>({ partition: 'environments', keys: /^ship:/ }),
  plans: kind<Plan>({ partition: 'plans' }),
  ships: kind<Ship>({ partition: 'ships' }),
  releases: kind<Release>({ partition: 'releases' }),
  uploads: kind<Unfinished>({ partition: 'uploads' }),
  pillarValues: kind<ScopeValues>({ partition: 'pillarValues' }),
  pillarCompiled: kind<CompiledItem>({ partition: 'pillarCompiled' }),
  pillarOrders: kind<Order>({ partition: 'requests', keys: /^compile:/ }),
  pillarCompilers: kind<CompilerEntry>({ partition: 'gateways', keys: /^pillar:/ }),
  gpgKeys: kind<GpgKey>({ partition: 'gpgKeys' }),
  jobs: kind<Job>({ partition: 'jobs' }),
  orchestrations: kind<Orchestration>({ partition: 'orchestrations' }),
  runs: kind<Run>({ partition: 'runs' }),
  inbox: kind<InboxEntry>({ partition: 'inbox' }),
  gatewayInbox: kind<GatewayInboxEntry>({ partition: 'inbox', keys: /^gateway:/ }),
  gateways: kind<ReportedId>({ partition: 'gateways' }),
  schedules: kind<Schedule>({ partition: 'schedules' }),
  copies: kind<Copy>({ partition: 'copies' }),
  events: kind<StoredEvent>({ partition: 'events' }),
  deferrals: kind<Deferral>({ partition: 'deferrals' }),
  alerts: kind<ListedAlert>({ partition: 'alerts' }),
  unresolvedAlerts: kind<Unresolved>({ partition: 'alerts', keys: /^unresolved#/ }),
  alertRules: kind<StoredRule>({ partition: 'alertRules' }),
  watches: kind<Watch>({ partition: 'watches' }),
  packages: kind<StoredPackages>({ partition: 'packages' }),
  webhooks: kind<Webhook>({ partition: 'webhooks' }),
  notices: kind<Notice>({ partition: 'notices' }),
  deliveries: kind<Delivery>({ partition: 'deliveries' }),
  senders: kind<Sender>({ partition: 'deliveries', keys: /#sender$/ }),
  waitingDeliveries: kind<QueueEntry>({ partition: 'deliveries', keys: /#line#/ }),
  recipients: kind<Recipient>({ partition: 'recipients' }),
  mailNotices: kind<MailNotice>({ partition: 'mail' }),
  mailNews: kind<News>({ partition: 'mail', keys: /#news#/ }),
  mailRound: kind<MailRound>({ partition: 'mail', keys: /^round$/ }),
  reactions: kind<Reaction>({ partition: 'reactions' }),
  reactorTroubles: kind<ReactorTrouble>({ partition: 'reactions', keys: /^reactor\./ }),
  pastReactions: kind<PastReaction>({ partition: 'pastReactions' }),
  counters: kind<Item>({ partition: 'counters' }),
  autoFixes: kind<AutoFix>({ partition: 'counters', keys: /^auto-fix:/ }),
  reviews: kind<Review>({ partition: 'counters', keys: /^review$/ }),
  nodegroupRevisions: kind<Revision>({ partition: 'counters', keys: /^nodegroups:/ }),
  recounts: kind<Item>({ partition: 'counters', keys: /^recount$/ }),
  jobReservations: kind<Reservation>({ partition: 'requests', keys: /^[0-9a-f]{64}$/ }),
  orchestrationReceipts: kind<Reservation>({ partition: 'requests', keys: /^orchestration:[0-9a-f]{64}$/ }),
  scheduledJids: kind<ScheduledJid>({ partition: 'requests', keys: /^\S+ \d{20}$/ }),
  receipts: kind<Receipt>({ partition: 'requests', keys: /^made:/ }),
  answers: kind<Answered>({ partition: 'requests', keys: /^answered:/ }),
  rulePasses: kind<Pass>({ partition: 'requests', keys: /^rules:/ }),
  probes: kind<Item>({ partition: 'requests', keys: /^doctor probe$/ }),
  asyncCalls: kind<AsyncCall>({ partition: 'requests', keys: /^call-\S+$/ }),
  firstSendings: kind<FirstSending>({ partition: 'requests', keys: /^event:[0-9a-f]{32}$/ }),
  continuations: kind<Item>({ partition: 'requests', keys: /^wait-\S+$/ }),
}

/** The deployment's own items. */
export const SYSTEM_KINDS = {
  tenantNames: systemKind<TenantName>({ partition: 'tenants' }),
  deployment: systemKind<Deployment>({ partition: 'deployment' }),
  uptime: systemKind<Uptime>({ partition: 'deployment', keys: /^pulse$/ }),
  feeds: systemKind<Feed>({ partition: 'advisories' }),
  mailRounds: systemKind<MailRounds>({ partition: 'mail' }),
  mailRates: systemKind<Item>({ partition: 'mail-rates' }),
  suppressions: systemKind<Suppression>({ partition: 'suppressions' }),
  memberships: systemKind<Membership>({ partition: 'memberships' }),
  signInRates: systemKind<Item>({ partition: 'sign-ins' }),
  linkRequests: systemKind<ForAddress>({ partition: 'sign-ins', keys: /^request#/ }),
  mailedLinks: systemKind<ForAddress>({ partition: 'sign-ins', keys: /^link#/ }),
  signUps: systemKind<Item>({ partition: 'sign-ups' }),
}

export type KindName = keyof typeof KINDS
export type SystemKindName = keyof typeof SYSTEM_KINDS
export type ItemOf<Name extends KindName | SystemKindName> = NonNullable<
  (typeof KINDS & typeof SYSTEM_KINDS)[Name]['item']
>
