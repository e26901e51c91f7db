/** The registries that OSV has a feed for, by its names for them. */
export const REGISTRIES = ['npm', 'Packagist', 'RubyGems'] as const
export type Registry = (typeof REGISTRIES)[number]

/** OSV's schema has a name for WordPress, but OSV publishes no records of it. */
export const ECOSYSTEMS = [...REGISTRIES, 'WordPress'] as const
export type Ecosystem = (typeof ECOSYSTEMS)[number]

export const isRegistry = (name: string): name is Registry => REGISTRIES.some((each) => each === name)

/** Packagist ignores case. To npm and RubyGems, another case is another package. */
export const indexedName = (ecosystem: Ecosystem, name: string): string =>
  ecosystem === 'Packagist' ? name.toLowerCase() : name

/** The whole name of the package that a rule is about. */
export const packageOf = (rule: { vendor?: string | undefined; package: string }): string =>
  rule.vendor ? `${rule.vendor}/${rule.package}` : rule.package
