import { partitionKey, tenantOf } from '../../shared/platform/layout.ts'

function replace(table, method: string, partition: string, instead) {
  const real = table[method].bind(table)
  table[method] = (item) => (item.pk.includes(`#${partition}#`) ? instead(item, real) : real(item))
}

/** Bugs to plant beneath the handlers, each with the promise that it must be seen to break. */
export const PLANTS = {
  /** A run is created without its condition, so a claim and a cancel can both win. */
  'unconditional-claim': {
    breaks: 'what is reported as not run has not run',
    plant: ({ table }) => replace(table, 'create', 'runs', (run) => table.put(run)),
  },
  /** A failure to store a return is swallowed. */
  'careless-return': {
    breaks: 'no acknowledged return is lost',
    plant: ({ table }) => replace(table, 'replace', 'runs', (run, real) => real(run).catch(() => run)),
  },
  /** A failure to store a notice for the webhooks is swallowed. */
  'careless-notice': {
    breaks: 'no alert is lost',
    plant: ({ table }) => replace(table, 'create', 'notices', (notice, real) => real(notice).catch(() => notice)),
  },
  /** A counter is added to after its commit, so a crash can come between the two. */
  'late-count': {
    breaks: 'a count equals what it counts',
    plant({ table }) {
      const commit = table.commit.bind(table)
      table.commit = async (writes) => {
        const adds = writes.filter((write) => 'add' in write)
        const outcome = await commit(writes.filter((write) => !adds.includes(write)))
        if (outcome.ok) await commit(adds)
        return outcome
      }
    },
  },
  /** A schedule moves on only after its job is made, so a crash or a second worker can come between the two. */
  'double-turn': {
    breaks: 'a turn makes one job',
    plant({ table }) {
      const commit = table.commit.bind(table)
      table.commit = async (writes) => {
        const moves = writes.filter(({ replace }) => replace?.pk.includes('#schedules#'))
        if (!moves.length || !writes.some(({ create }) => create?.pk.includes('#jobs#'))) return commit(writes)
        const outcome = await commit(writes.filter((write) => !moves.includes(write)))
        if (outcome.ok) await commit(moves)
        return outcome
      }
    },
  },
  /** The queue is trusted. */
  'no-sweeper': {
    breaks: 'every target reaches one end',
    plant: ({ table }) => Object.assign(table, { dueKeys: async function* () {} }),
  },
  /** An `Idempotency-Key` is not kept. */
  'forgetful-retry': {
    breaks: 'nothing starts twice',
    plant: ({ table }) => replace(table, 'create', 'requests', async (reservation) => reservation),
  },
  /** A step's job is committed without the condition on its orchestration, so two workers can both send it. */
  'unconditional-step': {
    breaks: 'no step starts twice',
    plant({ table }) {
      const commit = table.commit.bind(table)
      const careless = (write) => (write.replace?.pk.includes('#orchestrations#') ? { put: write.replace } : write)
      table.commit = (writes) => commit(writes[0].create?.pk.includes('#jobs#') ? writes.map(careless) : writes)
    },
  },
  /** A ship notes its batch after the job's commit, so a crash can come between the two. */
  'late-batch-note': {
    breaks: 'no batch starts twice',
    plant({ table }) {
      const commit = table.commit.bind(table)
      table.commit = async (writes) => {
        const notes = writes.filter(({ replace }) => replace?.pk.includes('#ships#'))
        if (!notes.length || !writes.some(({ create }) => create?.pk.includes('#jobs#'))) return commit(writes)
        const outcome = await commit(writes.filter((write) => !notes.includes(write)))
        if (outcome.ok) await commit(notes)
        return outcome
      }
    },
  },
  /** A reaction notes its job after the job's commit, so a crash can come between the two. */
  'late-reaction-note': {
    breaks: 'no reaction starts twice',
    plant({ table }) {
      const commit = table.commit.bind(table)
      table.commit = async ([first, ...rest]) => {
        if (!first.create || !rest[0]?.replace?.pk.includes('#reactions#')) return commit([first, ...rest])
        const outcome = await commit([first])
        if (outcome.ok) await commit(rest)
        return outcome
      }
    },
  },
  /** Environments are read under whichever tenant asked first. */
  'sticky-tenant': {
    breaks: 'nothing crosses tenants',
    plant({ table }) {
      const all = table.all.bind(table)
      let first
      table.all = (pk, range) => {
        if (!pk.includes('#environments#')) return all(pk, range)
        first ??= tenantOf({ pk })
        return all(partitionKey(first, 'environments'), range)
      }
    },
  },
}
