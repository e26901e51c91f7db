import type { JsonOption } from './command.ts'
import { harmlessJson } from './output/terminal.ts'

/** Text from the service may come from a minion, so it gets no control over the terminal. */
export function plain(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, '0')}`)
}

/** Prints the document with `--json`, else the text for people. */
export function print({ json }: JsonOption, document: unknown, text: () => string): void {
  process.stdout.write(`${json ? harmlessJson(JSON.stringify(document, null, 2)) : plain(text())}\n`)
}

/** For progress and warnings, which never go where a pipeline reads results. */
export function note(text: string): void {
  process.stderr.write(`${plain(text)}\n`)
}

type Cell = string | number | boolean | null | undefined | string[]

/** @example table(tokens, { ID: (token) => token.id, USES: (token) => token.uses }, 'No tokens.') */
export function table<T>(rows: T[], columns: Record<string, (row: T) => Cell>, whenEmpty: string): string {
  if (rows.length === 0) return whenEmpty
  const text = (cell: Cell): string => `${cell ?? ''}`.replace(/\s+/g, ' ') || '-'
  const lines = [Object.keys(columns), ...rows.map((row) => Object.values(columns).map((cell) => text(cell(row))))]
  const widths = Object.keys(columns).map((_, at) =>
    lines.reduce((width, line) => Math.max(width, line[at]?.length ?? 0), 0),
  )
  return lines
    .map((line) =>
      line
        .map((cell, at) => cell.padEnd(widths[at] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n')
}

/** An ISO time, to the second. */
export function when(time: string | null | undefined): string | undefined {
  return time?.replace(/\.\d+Z$/, 'Z')
}

export const cut = (text: string, width: number): string =>
  text.length > width ? `${text.slice(0, width - 1)}…` : text
