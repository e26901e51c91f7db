import { packageOf } from '../../shared/advisories/applications/ecosystems.ts'
import type { AffectedApplication, Finding, NewRule, RuleView } from '../../shared/advisories/schemas.ts'
import { noFix } from '../../shared/alerts/fixable.ts'
import type { JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { print, table, when } from '../print.ts'
import { confirmDeletion } from '../prompt.ts'

const NAMED = 3

/** The findings, and then what to do about each application. */
export function findingsText(findings: Finding[], applications: AffectedApplication[] = []): string {
  const remedies = applications.map(({ path, remedy }) => `${path}: ${remedy}`)
  return [findingsTable(findings), ...remedies].join('\n\n')
}

const findingsTable = (findings: Finding[]): string =>
  table(
    findings,
    {
      PACKAGE: ({ source }) => source,
      ...(findings.some(({ application }) => application) && {
        WHERE: ({ application }: Finding) => application?.path ?? 'system',
      }),
      SEVERITY: ({ severity }) => severity,
      INSTALLED: ({ installed }) => installed,
      'FIXED IN': ({ fixed, advisories }) => fixed ?? noFix(advisories),
      ADVISORIES: ({ advisories, total }) =>
        advisories
          .slice(0, NAMED)
          .map(({ id }) => id)
          .join(', ') + (total > NAMED ? ` and ${total - NAMED} more` : ''),
    },
    '',
  )

export async function check(id: string, options: JsonOption): Promise<void> {
  const found = await api().call('GET /v1/minions/{id}/advisories', { params: { id } })
  const { status, release, findings, applications, unknownBecause: why } = found
  const text = {
    clear: `No advisory matches ${id} (${release}).`,
    unknown: `Whether ${id} is vulnerable is unknown: ${why}.`,
    vulnerable: findingsText(findings, applications) + (why ? `\n\nThere may be more: ${why}.` : ''),
  }
  print(options, found, () => text[status])
}

export async function listFeeds(options: JsonOption): Promise<void> {
  const feeds = await api().all('GET /v1/advisory-feeds')
  print(options, feeds, () =>
    table(
      feeds,
      {
        FEED: ({ distribution }) => distribution,
        STATUS: ({ status }) => status,
        RECORDS: ({ records }) => records,
        UNREADABLE: ({ unreadable }) => unreadable,
        CHECKED: ({ checkedAt }) => when(checkedAt),
        ERROR: ({ error }) => error,
      },
      '',
    ),
  )
}

const rulesTable = (rules: RuleView[]): string =>
  table(
    rules,
    {
      NAME: ({ name }) => name,
      PACKAGE: packageOf,
      ECOSYSTEM: ({ ecosystem }) => ecosystem ?? 'system',
      BELOW: ({ below }) => below,
      SEVERITY: ({ severity }) => severity,
      NOTE: ({ note }) => note,
    },
    'No rules.',
  )

export async function listRules(options: JsonOption): Promise<void> {
  const rules = await api().all('GET /v1/alert-rules')
  print(options, rules, () => rulesTable(rules))
}

export async function setRule(name: string, { json, ...body }: JsonOption & Partial<NewRule>): Promise<void> {
  const { package: subject, below } = body
  const params = { name }
  const rule =
    subject === undefined || below === undefined
      ? await api().call('PATCH /v1/alert-rules/{name}', { params, body, retry: true })
      : await api().call('PUT /v1/alert-rules/{name}', { params, body: { ...body, package: subject, below } })
  print({ json }, rule, () => rulesTable([rule]))
}

export async function deleteRule(name: string, options: JsonOption & { yes?: boolean }): Promise<void> {
  const client = api()
  await confirmDeletion(`rule ${name}`, options)
  await client.call('DELETE /v1/alert-rules/{name}', { params: { name } })
  print(options, { name, deleted: true }, () => `Deleted rule ${name}.`)
}
