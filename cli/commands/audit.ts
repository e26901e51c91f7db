import { Argument, type Command } from 'commander'
import type { AuditEntry } from '../../shared/audit/audit.ts'
import { command, type JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { duration, wholeNumber } from '../parsers.ts'
import { print, table, when } from '../print.ts'

interface AuditOptions extends JsonOption {
  action?: string
  actor?: string
  since?: number
  limit: number
}

export function register(program: Command): void {
  command(program, 'audit', 'Read the log of changes and jobs, newest first', 'mother audit --action token --since 7d')
    .addArgument(new Argument('[list]').choices(['list']))
    .option('--action <name>', 'only this action, or those that start so')
    .option('--actor <name>', 'only what this key did')
    .option('--since <time>', 'only the last so long', duration)
    .option('--limit <n>', 'the most entries', wholeNumber, 100)
    .action(async (_verb: string | undefined, { action, actor, since, limit, json }: AuditOptions) => {
      const oldest = since === undefined ? 0 : Date.now() - since * 1000
      const entries: AuditEntry[] = []
      for await (const entry of api().items('GET /v1/audit', { query: { action, actor, limit: 500 } })) {
        if (entries.length >= limit || Date.parse(entry.time) < oldest) break
        entries.push(entry)
      }
      const detail = (entry: AuditEntry): string => JSON.stringify(entry.detail).slice(1, -1).slice(0, 100)
      print({ json }, entries, () =>
        table(
          entries,
          {
            TIME: (each) => when(each.time),
            ACTOR: (each) => each.actor,
            ACTION: (each) => each.action,
            SUBJECT: (each) => each.subject,
            DETAIL: detail,
          },
          'No entries.',
        ),
      )
    })
}
