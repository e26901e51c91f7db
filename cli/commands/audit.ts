import { Argument, type Command } from 'commander'
import type { AuditEntry } from '../../shared/audit/audit.ts'
import { command, type JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { duration, wholeNumber } from '../parsers.ts'
import { cut, note, print, table, when } from '../print.ts'

interface AuditOptions extends JsonOption {
  action?: string
  actor?: string
  search?: string
  since?: number
  limit: number
}

export function register(program: Command): void {
  command(program, 'audit', 'Read the log of changes and jobs, newest first', 'mother audit --action token --since 7d')
    .addArgument(new Argument('[list]').choices(['list']))
    .option('--action <name>', 'only actions that start so, or whose verb does: token, revoke')
    .option('--actor <name-or-id>', 'only what this key or member did')
    .option('--search <words>', "only entries that hold these words, such as a minion's id")
    .option('--since <time>', 'only the last so long', duration)
    .option('--limit <n>', 'the most entries', wholeNumber, 100)
    .action(async (_verb: string | undefined, { action, actor, search, since, limit, json }: AuditOptions) => {
      const oldest = since === undefined ? 0 : Date.now() - since * 1000
      const entries: AuditEntry[] = []
      for await (const entry of api().items('GET /v1/audit', { query: { action, actor, search, limit: 500 } })) {
        if (Date.parse(entry.time) < oldest) break
        if (entries.length >= limit) {
          note(`There are more than these ${limit} entries; raise --limit to see them.`)
          break
        }
        entries.push(entry)
      }
      const detail = (entry: AuditEntry): string => cut(JSON.stringify(entry.detail).slice(1, -1), 100)
      print({ json }, entries, () =>
        table(
          entries,
          {
            TIME: (each) => when(each.time),
            // A member's link may have been used by the admin who was handed it.
            ACTOR: ({ actor, login }) => (login?.startsWith('link from ') ? `${actor} (${login})` : actor),
            ACTION: (each) => each.action,
            SUBJECT: (each) => each.subject,
            DETAIL: detail,
          },
          'No entries.',
        ),
      )
    })
}
