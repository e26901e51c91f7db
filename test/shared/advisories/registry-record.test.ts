import { expect, it } from 'vitest'
import { VERSIONS } from '../../../shared/advisories/applications/versions.ts'
import { parseRegistryRecord } from '../../../shared/advisories/import/registry-record.ts'
import { affects } from '../../../shared/advisories/match.ts'
import { affected, record } from '../../support/advisories.ts'

const TRIED = ['0.0.0-0', '1.0.0', '2.0.0-rc.1', '2.0.0', '2.5.0', '3.0.0']
const range = (events, type = 'SEMVER') => ({ ranges: [{ type, events }] })
const lastKnown = (text) => ({ database_specific: { last_known_affected_version_range: text } })
const [from, to] = [(introduced) => ({ introduced }), (fixed) => ({ fixed })]

it.each([
  ['a fix', range([from('0'), to('2.0.0')]), TRIED.slice(0, 3)],
  ["the ecosystem's own type", range([from('1.0.0'), to('2.0')], 'ECOSYSTEM'), ['1.0.0', '2.0.0-rc.1']],
  ['last_affected', range([from('2.0.0'), { last_affected: '2.5.0' }]), ['2.0.0', '2.5.0']],
  ['a limit', range([from('2.0.0'), { limit: '2.1.0' }, { limit: '3.0.0' }]), ['2.0.0', '2.5.0']],
  ['an endless limit', range([from('2.5.0'), { limit: '*' }]), ['2.5.0', '3.0.0']],
  ['events out of order', range([to('2.5.0'), from('2.0.0')]), ['2.0.0']],
  ['ranges that meet', range([from('2.0.0'), to('3.0.0'), from('1.0.0'), to('2.0.0')]), TRIED.slice(1, 5)],
  ['versions beside a range', { ...range([from('3.0.0')]), versions: ['1.0.0'] }, ['1.0.0', '3.0.0']],
  ['a long list', { ranges: [], versions: [...Array.from({ length: 900 }, (_, n) => `9.0.${n}`), '2.5.0'] }, ['2.5.0']],
  ['commits', { ...range([from('0'), to('abc123')], 'GIT'), versions: ['2.0.0'] }, ['2.0.0']],
  ["GitHub's last known range", { ...range([from('2.0.0')]), ...lastKnown('< 2.5.0') }, ['2.0.0']],
  ["GitHub's last known version", { ...range([from('2.0.0')]), ...lastKnown('<= 2.5.0') }, ['2.0.0', '2.5.0']],
])('reads %s', (_, entry, expected) => {
  const { rows } = parseRegistryRecord(record('GHSA-1', affected('npm', 'quill', undefined, entry)), 'npm')
  expect(TRIED.filter((version) => rows.some(({ row }) => affects(row, version, VERSIONS.npm.order)))).toEqual(expected)
})

it("takes Drupal's repository for Packagist, in any case, and no other ecosystem", () => {
  const entries = [
    affected('Packagist:https://packages.drupal.org/8', 'Drupal/Quill'),
    affected('Packagist:https://example.com', 'other/quill'),
    affected('npm', 'quill'),
  ]
  const more = { aliases: ['CVE-2099-1'], related: ['CVE-2099-2'], database_specific: { severity: 'MODERATE' } }
  expect(parseRegistryRecord(record('GHSA-1', entries, more), 'Packagist').rows).toMatchObject([
    { name: 'drupal/quill', row: { severity: 'medium', cves: ['CVE-2099-1'] } },
  ])
  expect(parseRegistryRecord(record('GHSA-1', entries, { withdrawn: '2099-01-01' }), 'Packagist').rows).toEqual([])
})
