/**
 * Node 20 gives each `{ ...item, field }` a hidden class of its own, which slows it and all the code that reads it. It
 * does not when the spread comes second, and `...null` adds nothing. Node 22 needs none of this.
 */
import { readFile } from 'node:fs/promises'
import type { Plugin } from 'esbuild'
import { parseSync, Visitor } from 'vite'

export function withSpreadsSecond(path: string, source: string): string {
  const places: number[] = []
  new Visitor({
    ObjectExpression({ properties: [first, second] }) {
      if (first?.type === 'SpreadElement' && second) places.push(first.start)
    },
  }).visit(parseSync(path, source).program)
  return places.sort((a, b) => b - a).reduce((text, at) => `${text.slice(0, at)}...null, ${text.slice(at)}`, source)
}

/** For the code that handles the service's requests. */
export const spreadsSecond: Plugin = {
  name: 'spreads-second',
  setup: (build) =>
    build.onLoad({ filter: /[\\/](shared|functions|infra)[\\/].*\.ts$/ }, async ({ path }) => ({
      contents: withSpreadsSecond(path, await readFile(path, 'utf8')),
      loader: 'ts',
    })),
}
