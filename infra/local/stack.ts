import { setImmediate as nextTurn } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { createApp } from '../../functions/api/app.ts'
import { sweep } from '../../functions/sweeper/sweep.ts'
import { handleMessage } from '../../functions/worker/handle.ts'
import type { Deps, Settings } from '../../shared/deps.ts'
import { messageOf } from '../../shared/errors.ts'
import { DOWNLOAD_FOLDER } from '../../shared/platform/cli-download.ts'
import { networkHttp } from '../../shared/platform/http.ts'
import type { Log, Mail } from '../../shared/platform/ports.ts'
import type { TableStore } from '../../shared/platform/table-store.ts'
import { localRenderer } from '../../shared/rendering/sandbox/local.ts'
import { subscribers } from '../../shared/workflows/subscribers.ts'
import { deleteOldBlobs } from './blobs.ts'
import { stderrLog } from './log.ts'
import { openPlatform, type PlatformOptions } from './platform.ts'
import { atMost, repeat } from './timers.ts'
import { localWaker } from './waker.ts'

interface EmbeddedOptions extends Omit<PlatformOptions, 'publicUrl'> {
  assetsDir?: string | undefined
  /** A reverse proxy serves `settings.publicUrl` with a certificate of its own. */
  behindProxy?: boolean | undefined
  mail?: Mail | undefined
  settings?: Partial<Settings> | undefined
  /** Changes what the handlers are given, to inject faults or to count calls. */
  wrap?: ((deps: Deps) => Deps) | undefined
}

interface Embedded {
  url: string
  /** What `url` needs, if it is served over TLS. */
  ca: string | undefined
  dataDir: string
  deps: Deps
  operatorKey: string
  /** What is beneath `deps.table`, to count its calls. */
  store: TableStore
  /** Settles if a write to disk fails. From then on it stores nothing, and is to be stopped. */
  failed: Promise<Error>
  /** Deletes expired items, old job blobs and old dead letters now, as happens each hour. */
  expire(): Promise<void>
  stop(): Promise<void>
}

/** What suits one thread with a table of its own. AWS has none of these settings. */
export const LOCAL_TUNING = { targetsPerSecond: 5000, mostDeferredEvents: 10_000, rereadsGrains: true }

/** As in the bucket's lifecycle rule: a job may be queued for a week before its history starts to age. */
const QUEUED_DAYS = 8

// This file is two levels below the checkout, both as source and as a chunk in dist/cli.
const BUILT_ASSETS = fileURLToPath(new URL('../../dist/assets', import.meta.url))
const BUILT_DOWNLOAD = fileURLToPath(new URL(`../../dist/lambda/api/${DOWNLOAD_FOLDER}`, import.meta.url))

/**
 * The whole service in this process: the handlers that Lambda runs, on the embedded adapters.
 *
 * @example const { url, operatorKey, stop } = await startEmbedded({ dataDir: '.mother' })
 */
export async function startEmbedded(options: EmbeddedOptions): Promise<Embedded> {
  const { now = Date.now, log: sink = stderrLog, wrap = (deps) => deps } = options
  let stopped: Promise<void> | undefined
  let abandoned = false
  // Work that outlasts a stop fails on the closed table, and is picked up after the next start.
  const log: Log = {
    info: (message, fields) => abandoned || sink.info(message, fields),
    warn: (message, fields) => abandoned || sink.warn(message, fields),
    error: (message, fields) => abandoned || sink.error(message, fields),
  }

  const platform = await openPlatform({ ...options, publicUrl: options.settings?.publicUrl, log })
  // Every request under way would repeat what `failed` says once.
  void platform.failed.then(() => {
    abandoned = true
  })
  const { url, dataDir, operatorKey, store, table, blobs, queue, broker, identities, localTls } = platform
  const settings: Settings = {
    thingPrefix: 'mother',
    assetsDir: options.assetsDir ?? BUILT_ASSETS,
    downloadDir: BUILT_DOWNLOAD,
    // Minions meet another certificate at the public URL, and a pin of ours would shut them out.
    localTls: options.behindProxy || options.certificate ? undefined : localTls,
    ownUrl: url,
    openSignUp: false,
    historyDays: 30,
    sweepSeconds: 2,
    ...LOCAL_TUNING,
    allowPrivateWebhooks: false,
    ...options.settings,
  }

  async function expire(): Promise<void> {
    await store.deleteExpired(now())
    await deleteOldBlobs(blobs, now() - (settings.historyDays + QUEUED_DAYS) * 86_400_000)
    await queue.deleteOldDeadLetters()
  }

  try {
    const renderer = localRenderer(settings.assetsDir)
    const ports = { table, blobs, queue, broker, identities, renderer, http: networkHttp(settings), mail: options.mail }
    const deps = wrap({
      ...ports,
      waker: localWaker(),
      gather: () => nextTurn(),
      subscribers,
      settings,
      log,
      now,
      operatorKey: async () => operatorKey,
    })
    const app = createApp(deps)
    platform.serve((request, caller) => app.fetch(request, caller))
    queue.consume((message) => handleMessage(deps, message))

    const failed = (what: string) => (error: unknown) => log.error(`${what} failed`, { error: messageOf(error) })
    const timers = [
      repeat({ first: 0, every: settings.sweepSeconds * 1000 }, () => sweep(deps), failed('a sweep')),
      repeat({ first: 60_000, every: 3600_000 }, expire, failed('deleting expired data')),
    ]

    async function stop(): Promise<void> {
      await Promise.all([platform.drain(), atMost(2000, Promise.all(timers.map((stopTimer) => stopTimer())))])
      abandoned = true
      await Promise.all([renderer.close(), platform.close()])
    }
    return {
      url,
      ca: localTls?.ca,
      dataDir,
      deps,
      operatorKey,
      store,
      failed: platform.failed,
      expire,
      stop: () => (stopped ??= stop()),
    }
  } catch (error) {
    await platform.close()
    throw error
  }
}
