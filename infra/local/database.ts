import Reader from 'libsql'
import Writer from 'libsql/promise'
import { messageOf } from '../../shared/errors.ts'
import { cannotStore } from './files.ts'

type Value = string | number | null

/** A statement that may be run only inside `Database.write`. */
export interface Statement {
  run(values: Value[]): { changes: number }
  get(values: Value[]): unknown
}

interface Waiting {
  work(): unknown
  resolve(result: unknown): void
  reject(error: unknown): void
}

const SETUP = `
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = FULL;
  -- On macOS a plain fsync stops at the drive's cache.
  PRAGMA fullfsync = ON;
  -- No write goes on during a checkpoint, and a later one copies an often changed page only once.
  PRAGMA wal_autocheckpoint = 3000;
  PRAGMA journal_size_limit = ${16 * 2 ** 20};

  CREATE TABLE IF NOT EXISTS items (
    pk TEXT NOT NULL, sk TEXT NOT NULL, v INTEGER NOT NULL,
    rev TEXT, n INTEGER, ttl INTEGER, due TEXT, dueAt INTEGER, data TEXT,
    PRIMARY KEY (pk, sk)
  );
  CREATE INDEX IF NOT EXISTS items_due ON items (due, dueAt, pk, sk) WHERE due IS NOT NULL;
  CREATE INDEX IF NOT EXISTS items_ttl ON items (ttl) WHERE ttl IS NOT NULL;

  CREATE TABLE IF NOT EXISTS records (
    kind TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
    PRIMARY KEY (kind, key)
  ) WITHOUT ROWID;`

const BUSY_TIMEOUT_MS = 5000
/** The longest that a write waits for others to join it. */
const GATHER_MS = 8
/** With many more in a flush, the requests under way would all be waiting for it, and the thread would idle. */
const GATHER_WRITES = 24

/**
 * One SQLite file. The writes that arrive while a flush is under way share the next transaction, and so one flush,
 * which runs on another thread. Reads have a connection of their own, so they see only what has been flushed.
 */
export class Database {
  /** Why it stores nothing more. After a failed flush the kernel's cache cannot be trusted until SQLite recovers. */
  failure: Error | undefined
  readonly failed: Promise<Error>
  private announce: (failure: Error) => void = () => {}
  private readonly queries = new Map<string, Reader.Statement>()
  private waiting: Waiting[] = []
  private flushing: Promise<void> | undefined
  private closed = false
  /** Counts reads and writes. */
  private calls = 0

  private constructor(
    private readonly path: string,
    private readonly reader: Reader.Database,
    private readonly writer: Writer,
    private readonly begin: Statement,
  ) {
    this.failed = new Promise((resolve) => {
      this.announce = resolve
    })
  }

  static async open(path: string): Promise<Database> {
    let writer: Writer | undefined
    try {
      writer = new Writer(path, { timeout: BUSY_TIMEOUT_MS })
      await writer.exec(SETUP)
      const begin = await writer.prepare('BEGIN IMMEDIATE')
      return new Database(path, new Reader(path, { timeout: BUSY_TIMEOUT_MS }), writer, begin)
    } catch (error) {
      writer?.close()
      const remedy = 'If its disk is full, make room; if the file is damaged, restore the folder from a backup'
      throw new Error(`cannot open the data folder's database, ${path} (${messageOf(error)}). ${remedy}`)
    }
  }

  /**
   * Gives the first row, as an array of its columns; have SQLite join several into one. libsql's own way to give many
   * rows holds memory that the garbage collector does not count. A text is cut at its first NUL, so select such a text
   * as JSON.
   */
  read<Columns extends unknown[]>(sql: string, values: Value[]): Columns | undefined {
    this.checkOpen()
    this.calls++
    let query = this.queries.get(sql)
    if (!query) {
      query = this.reader.prepare(sql).raw()
      this.queries.set(sql, query)
    }
    return query.get(values) as Columns | undefined
  }

  /** The same for a query of one JSON value. */
  readJson<T>(sql: string, values: Value[]): T {
    return JSON.parse(this.read<[string]>(sql, values)?.[0] ?? 'null')
  }

  async prepare<Name extends string>(sql: Record<Name, string>): Promise<Record<Name, Statement>> {
    const statements = {} as Record<Name, Statement>
    // Preparing takes the connection, which a flush may hold.
    while (this.flushing) await this.flushing
    for (const name in sql) statements[name] = await this.writer.prepare(sql[name])
    return statements
  }

  /** Runs `work` inside a transaction, and gives its result once that is flushed. `work` must not throw. */
  write<T>(work: () => T): Promise<T> {
    return new Promise((resolve, reject) => {
      this.checkOpen()
      this.calls++
      this.waiting.push({ work, resolve, reject })
      this.flushing ??= this.flushAll()
    })
  }

  async close(): Promise<void> {
    if (this.closed) return
    this.closed = true
    await this.flushing
    // This leaves all the data in the one file. If there is no room for that, the log is read at the next start.
    await this.writer.exec('PRAGMA wal_checkpoint(TRUNCATE)').catch(() => {})
    this.queries.clear()
    this.reader.close()
    this.writer.close()
  }

  private checkOpen(): void {
    if (this.closed) throw new Error('the service has stopped')
  }

  private async flushAll(): Promise<void> {
    do {
      await this.gather()
      await this.flush(this.waiting.splice(0))
    } while (this.waiting.length > 0)
    this.flushing = undefined
  }

  /**
   * Waits for a turn of the event loop in which the database is not used. A busy service then flushes many writes at
   * once, which matters as each flush also empties the reader's cache. An idle one loses no time.
   */
  private async gather(): Promise<void> {
    const deadline = performance.now() + GATHER_MS
    let before: number
    do {
      before = this.calls
      await new Promise(setImmediate)
    } while (this.calls > before && this.waiting.length < GATHER_WRITES && performance.now() < deadline)
  }

  private async flush(batch: Waiting[]): Promise<void> {
    try {
      if (this.failure) throw this.failure
      this.begin.run([])
      const results = batch.map(({ work }) => work())
      await this.writer.exec('COMMIT')
      for (const [at, { resolve }] of batch.entries()) resolve(results[at])
    } catch (error) {
      this.failure ??= new Error(
        `cannot write to the data folder's database, ${this.path} (${messageOf(error)}). All that was acknowledged is kept; make room on its disk, and start Mother again`,
      )
      // After some errors SQLite has rolled back by itself, and this fails.
      await this.writer.exec('ROLLBACK').catch(() => {})
      this.announce(this.failure)
      for (const { reject } of batch) reject(cannotStore())
    }
  }
}
