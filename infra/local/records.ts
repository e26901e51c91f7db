import type { Database, Statement } from './database.ts'

type RecordKind = 'queue' | 'dead-letters' | 'certificates' | 'connections' | 'service'

const WRITES = {
  put: 'REPLACE INTO records (kind, key, value) VALUES (?, ?, ?)',
  delete: 'DELETE FROM records WHERE kind = ? AND key = ?',
}

/** JSON values by key, for what AWS keeps outside the table: the queue, the certificates and the connections. */
export class Records<T> {
  private constructor(
    private readonly database: Database,
    private readonly kind: RecordKind,
    private readonly statements: Record<keyof typeof WRITES, Statement>,
  ) {}

  static async open<T>(database: Database, kind: RecordKind): Promise<Records<T>> {
    return new Records<T>(database, kind, await database.prepare(WRITES))
  }

  get(key: string): T | undefined {
    const sql = 'SELECT value FROM records WHERE kind = ? AND key = ?'
    const found = this.database.read<[string]>(sql, [this.kind, key])
    return found && JSON.parse(found[0])
  }

  /** In the order of their keys. */
  all(): Map<string, T> {
    const sql =
      'SELECT json_group_array(json_array(key, value)) FROM (SELECT * FROM records WHERE kind = ? ORDER BY key)'
    const found = this.database.readJson<[string, string][]>(sql, [this.kind])
    return new Map(found.map(([key, value]) => [key, JSON.parse(value)]))
  }

  put(key: string, value: T): Promise<void> {
    return this.putMany([[key, value]])
  }

  putMany(entries: [key: string, value: T][]): Promise<void> {
    const rows = entries.map(([key, value]) => [this.kind, key, JSON.stringify(value)])
    return this.database.write(() => {
      for (const row of rows) this.statements.put.run(row)
    })
  }

  delete(key: string): Promise<void> {
    return this.database.write(() => void this.statements.delete.run([this.kind, key]))
  }
}
