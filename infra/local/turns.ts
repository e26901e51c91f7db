/**
 * A tenant's load is its table calls of about the last second. It gives way once that is past `BUSY`, and `FAR_PAST`
 * times another tenant's.
 */
const BUSY = 100
const FAR_PAST = 3
/** The busy tenant waits this long after another's call, since that request's next call will come by then. */
const BETWEEN_CALLS_MS = 8
/** The busy tenant waits for this long at most, and then has as long to itself. */
const SPAN_MS = 60
const FORGOTTEN_MS = 5000
/** Node accepts one connection in each turn of its event loop, so long turns would lock out a fleet that reconnects. */
const TURN_MS = 5
/** Calls that go on together share a turn's system calls, and their requests then run the same code one after another. */
const CALLS_PER_TURN = 16

/**
 * Lambda gives each request a processor of its own. Here all share one thread. Every handler passes through the table,
 * so that is where it is made to give way: to the network, and to a tenant that is far less busy.
 */
export class Turns {
  private readonly tenants = new Map<string, { load: number; at: number }>()
  private readonly next: (() => void)[] = []
  private readonly busy: (() => void)[] = []
  private quiet = { tenant: '', load: 0, at: -Infinity, since: -Infinity }
  /** Absent while nobody is waiting and the loop has turned since the last call. */
  private turnBegan: number | undefined
  private retry: NodeJS.Timeout | undefined

  constructor(private readonly now: () => number = () => performance.now()) {}

  /** Gives nothing if the tenant may go on at once. */
  wait(tenant: string): Promise<void> | undefined {
    const now = this.now()
    const late = this.next.length > 0 || now - this.beginTurn() > TURN_MS
    const line = this.givesWay(tenant, now) ? this.busy : late && this.next
    return line ? new Promise((resolve) => line.push(resolve)) : undefined
  }

  private givesWay(tenant: string, now: number): boolean {
    const before = this.tenants.get(tenant) ?? { load: 0, at: now }
    const load = 1 + before.load * Math.exp((before.at - now) / 1000)
    this.tenants.set(tenant, { load, at: now })

    const { quiet } = this
    const other = quiet.tenant !== tenant && now - quiet.at < FORGOTTEN_MS
    if (other && load > Math.max(BUSY, quiet.load)) return load > FAR_PAST * quiet.load
    this.quiet = { tenant, load, at: now, since: now - quiet.at < BETWEEN_CALLS_MS ? quiet.since : now }
    return false
  }

  private beginTurn(): number {
    if (this.turnBegan === undefined) setImmediate(() => this.endTurn())
    this.turnBegan ??= this.now()
    return this.turnBegan
  }

  /** Lets a few waiting calls go on. Unless it is held, the busy tenant has as many of them as all others, or one. */
  private endTurn(): void {
    const now = this.now()
    const { at, since } = this.quiet
    const held = now - at < BETWEEN_CALLS_MS && (now - since) % (2 * SPAN_MS) < SPAN_MS
    this.turnBegan = undefined
    const others = this.next.splice(0, CALLS_PER_TURN)
    const ofBusy = held ? [] : this.busy.splice(0, Math.max(1, others.length))
    for (const goOn of [...others, ...ofBusy]) goOn()
    clearTimeout(this.retry)
    if (this.next.length > 0 || (this.busy.length > 0 && !held)) this.beginTurn()
    else if (this.busy.length > 0) this.retry = setTimeout(() => this.beginTurn(), 1)
  }
}
