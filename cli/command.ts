import type { Command } from 'commander'

export interface JsonOption {
  json?: boolean
}

/**
 * Adds a command that takes `--json` and shows examples in its help.
 *
 * @example command(token, 'revoke <id>', 'Revoke a token', 'mother token revoke k3j5…').action(…)
 */
export function command(
  parent: Command,
  usage: string,
  description: string,
  ...examples: [string, ...string[]]
): Command {
  const made = parent.command(usage).description(description).option('--json', 'print one JSON document')
  return withExamples(made, ...examples)
}

const EXAMPLES = new WeakMap<Command, string[]>()

export function withExamples(owner: Command, ...examples: string[]): Command {
  EXAMPLES.set(owner, examples)
  return owner
}

/** A noun, such as `mother token`, borrows the first example of each of its verbs. */
export function examplesOf(owner: Command): string[] {
  return EXAMPLES.get(owner) ?? owner.commands.flatMap((verb) => examplesOf(verb).slice(0, 1))
}
