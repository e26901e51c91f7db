import { execFileSync } from 'node:child_process'
import fc from 'fast-check'
import { expect, it } from 'vitest'
import { VERSIONS } from '../../../shared/advisories/applications/versions.ts'

const some = (...choices: string[]) => fc.constantFrom(...choices)

function differences(ecosystem, version, [program, ...args]: string[]) {
  const pairs = fc.sample(fc.tuple(version, version), { seed: 7, numRuns: 5000 }) as string[][]
  const input = pairs.map((pair) => `${pair.join(' ')}\n`).join('')
  const real = execFileSync(program, args, { input, encoding: 'utf8' }).trim().split('\n').map(Number)
  expect(new Set(real)).toEqual(new Set([-1, 0, 1]))
  const { order, isVersion } = VERSIONS[ecosystem]
  return pairs.filter(([a, b], at) => !isVersion(a) || Math.sign(order(a, b)) !== real[at]).slice(0, 10)
}

it('orders gems as RubyGems does', () => {
  const piece = some('.0', '.0', '.1', '.10', '.02', '.99999999999999999999', '.rc1', '.rc', '.beta2', '.B', '-1', 'a')
  const version = fc.array(piece, { maxLength: 4 }).map((pieces) => `1.0${pieces.join('')}`)
  const script = 'STDIN.each { |line| a, b = line.split.map { |v| Gem::Version.new(v) }; puts a <=> b }'
  expect(differences('RubyGems', version, ['ruby', '-e', script])).toEqual([])
})

it('orders versions as Composer does', () => {
  const stage = fc.tuple(
    some('-', '', '.'),
    some('alpha', 'a', 'beta', 'B', 'RC', 'rc', 'p', 'patch', 'pl'),
    some('', '1', '.1', '2', '10', '1.1'),
  )
  const version = fc
    .tuple(
      some('', 'v'),
      some('2', '2.0', '2.0.0', '2.0.0.0', '2.0.0.1', '2.9', '2.10'),
      fc.oneof(stage, fc.tuple(some('', '', '-dev', '+build'))),
    )
    .map((parts) => parts.flat().join(''))
  const script = `require '/usr/share/php/Composer/Semver/autoload.php';
    $parser = new Composer\\Semver\\VersionParser();
    while ($line = fgets(STDIN)) {
      [$a, $b] = array_map([$parser, 'normalize'], explode(' ', $line));
      echo Composer\\Semver\\Comparator::greaterThan($a, $b) - Composer\\Semver\\Comparator::lessThan($a, $b), "\\n";
    }`
  expect(differences('Packagist', version, ['php', '-r', script])).toEqual([])
})

it("takes npm's order from semver, and a short bound as its first version", () => {
  const { order } = VERSIONS.npm
  const sorted = ['1.0.0-alpha', '1.0.0-alpha.2', '1.0.0-alpha.10', '1.0.0', '1.9.0', '1.10', '1.10.1+build', '2']
  expect(sorted.toReversed().sort(order)).toEqual(sorted)
  expect(order('6.5.0', '6.5')).toBe(0)
})
