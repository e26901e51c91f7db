/** Reads a guide's commands, and the output that it shows for them. */
import { expect } from 'vitest'

/** Each block marked `sh run`, with the `text` block that comes straight after it. */
export function stepsOf(markdown: string) {
  const blocks = markdown.matchAll(/^```sh run( fails)?\n([\s\S]*?)^```\n(?:\n```text\n([\s\S]*?)^```)?/gm)
  return [...blocks].map(({ 1: fails, 2: script, 3: shown = '' }) => ({ script, shown, code: fails ? 1 : 0 }))
}

/** Ids and the widths of columns differ from run to run. */
const steady = (text: string) => text.replace(/\b(?:[a-z2-7]{12}|[a-z2-7]{16})\b/g, 'ID').replace(/\s+/g, ' ')

/** `…` in what a guide shows stands for any text. */
export function expectShown(output: string, shown: string): void {
  let rest = steady(output)
  for (const part of shown.split('…').map((each) => steady(each).trim())) {
    expect.soft(rest, output).toContain(part)
    rest = rest.slice(rest.indexOf(part) + part.length)
  }
}
