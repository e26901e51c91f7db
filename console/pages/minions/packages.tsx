import { PackageSearch, ShieldCheck } from 'lucide-react'
import type { ResponseOf } from '../../../functions/api/client.ts'
import { noFix } from '../../../shared/alerts/fixable.ts'
import { useApi } from '../../api.ts'
import { matches, Search, useFilter } from '../../ui/filters.tsx'
import { Fold } from '../../ui/fold.tsx'
import { Card } from '../../ui/page.tsx'
import { Empty, Loaded, Message, Notice } from '../../ui/states.tsx'
import { Badge } from '../../ui/status.tsx'
import { Table, useFirst } from '../../ui/table.tsx'
import { counted, When } from '../../ui/text.tsx'
import { Applications } from './applications.tsx'
import type { MinionRow } from './minions.tsx'

type Assessment = ResponseOf<'GET /v1/minions/{id}/advisories'>

const MAX_REMEDIES = 10

export function Packages({ minion: { id } }: { minion: MinionRow }) {
  const advisories = useApi('GET /v1/minions/{id}/advisories', { params: { id } })
  const installed = useApi('GET /v1/minions/{id}/packages', { params: { id } })
  const [search] = useFilter('q')
  const report = installed.data
  return (
    <>
      <Card title="Advisories" aside={report?.rebootRequired && <Badge status="reboot required" tone="warn" />}>
        <Loaded query={advisories}>{(assessment) => <Findings {...assessment} />}</Loaded>
      </Card>
      {Boolean(report?.packages.length || report?.applications?.found.length) && (
        <Search name="q" label="Filter packages" />
      )}
      {report?.applications && <Applications found={report.applications.found} search={search} />}
      <Card
        title="Installed"
        aside={
          report?.reportedAt && (
            <small>
              {counted(report.packages.length, 'package')}, reported <When time={report.reportedAt} />
            </small>
          )
        }
      >
        <Loaded query={installed}>
          {({ packages }) => (
            <Table
              rows={packages.filter(({ name, source }) => matches(search, name, source))}
              id={(_package, at) => `${at}`}
              columns={{
                package: ({ name, held }) => (
                  <>
                    <strong>{name}</strong> {held && <Badge status="held" />}
                  </>
                ),
                version: ({ version }) => <code>{version}</code>,
                source: ({ source }) => source,
              }}
              empty={
                <Empty icon={PackageSearch} title={packages.length ? 'No package matches' : 'It has reported none'} />
              }
            />
          )}
        </Loaded>
      </Card>
    </>
  )
}

function Findings({ status, unknownBecause, findings, applications }: Assessment) {
  const [shown, more] = useFirst(findings, 20)
  return (
    <>
      {status === 'clear' && <Empty icon={ShieldCheck} title="No advisory matches its packages" />}
      {unknownBecause && (
        <Notice>
          {findings.length ? 'There may be more' : 'Not known'}: <Message text={unknownBecause} />
        </Notice>
      )}
      {applications.slice(0, MAX_REMEDIES).map(({ path, ecosystem, remedy }) => (
        <Notice key={`${ecosystem} ${path}`}>
          <strong>{path}</strong>: <Message text={remedy} />
        </Notice>
      ))}
      {shown.map(({ source, application, installed, fixed, severity, total, advisories, packages }, at) => (
        <Fold
          key={`${source} ${installed} ${application?.ecosystem} ${application?.path}`}
          open={at === 0}
          summary={
            <>
              <strong>{source}</strong>
              {application && <small>{application.path}</small>}
              <Badge status={severity} />
              <code className="gist">{fixed ? `${installed} → ${fixed}` : `${installed}, ${noFix(advisories)}`}</code>
              <small>{total === 1 ? '1 advisory' : `${total} advisories`}</small>
            </>
          }
        >
          <div className="states">
            <Table
              rows={advisories}
              id={({ id }) => id}
              columns={{
                advisory: ({ id, cves, summary }) => (
                  <>
                    <code>{[...new Set([id, ...cves])].join(', ')}</code>
                    <small>{summary}</small>
                  </>
                ),
                severity: (advisory) => <Badge status={advisory.severity} />,
                'fixed in': (advisory) => (advisory.fixed ? <code>{advisory.fixed}</code> : noFix([advisory])),
              }}
              empty={null}
            />
          </div>
          <small>
            {application
              ? `Deployed in ${application.path} (${application.ecosystem})`
              : `Installed as ${packages.join(', ')}`}
          </small>
        </Fold>
      ))}
      {more}
    </>
  )
}
