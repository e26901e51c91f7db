/** Writes out the CLI's own help as one page. `npm run docs` saves it, and a test fails if the saved page differs. */
import { writeFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { type Command, Help, type Option } from 'commander'
import { createProgram } from '../cli/program.ts'

export const PAGE = fileURLToPath(new URL('../docs/commands.md', import.meta.url))

const INTRODUCTION = `# Commands

\`npm run docs\` generates this page from the program. Each command follows \`mother\` and takes \`--json\`, and its \`--help\` has examples.
[The CLI](cli.md) has what all commands share. An option that several commands take is explained under the first.
`
const EVERYWHERE = ['--json', '--help']
const TERM_WIDTH = 30

const help = new Help()
help.helpWidth = 110

const subcommands = (command: Command): Command[] => help.visibleCommands(command).filter((each) => each.parent)

const verbsOf = (command: Command): Command[] =>
  command.commands.length ? subcommands(command).flatMap(verbsOf) : [command]

const pathOf = (command: Command): string =>
  command.parent?.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name()

/** `explained` has, for each option and argument so far, the command under which it stands. */
function describe(verb: Command, explained: Map<string, string>): string {
  const item = (term: string, text: string): string => help.formatItem(term, TERM_WIDTH, text, help)
  const own: string[] = []
  const borrowed = new Map<string, Option[]>()
  for (const option of help.visibleOptions(verb).filter(({ long = '' }) => !EVERYWHERE.includes(long))) {
    const line = item(option.flags, help.optionDescription(option).replaceAll('"', ''))
    const first = explained.get(line)
    if (first) borrowed.set(first, [...(borrowed.get(first) ?? []), option])
    else {
      explained.set(line, pathOf(verb))
      own.push(line)
    }
  }
  const args = help.visibleArguments(verb).map((each) => item(each.name(), help.argumentDescription(each)))
  const unexplained = args.filter((line) => !explained.has(line))
  for (const line of unexplained) explained.set(line, pathOf(verb))
  return [
    `${pathOf(verb)} ${verb.usage().replace('[options]', '').trim()}`.trim(),
    help.boxWrap(`${verb.description()}.`, 108).replace(/^/gm, '  '),
    ...unexplained,
    ...own,
    ...[...borrowed].map(([first, options]) => item(`as in ${first}:`, options.map(({ long }) => long).join(' '))),
  ].join('\n')
}

export function commandReference(): string {
  const explained = new Map<string, string>()
  const sections = subcommands(createProgram()).map((noun) => {
    const verbs = verbsOf(noun).map((verb) => describe(verb, explained))
    return `## ${noun.name()}\n\n\`\`\`text\n${verbs.join('\n\n')}\n\`\`\`\n`
  })
  return [INTRODUCTION, ...sections].join('\n')
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(PAGE, commandReference())
