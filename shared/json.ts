/** Deep enough for any real data, and far from what overflows a stack in JavaScript or Python. */
export const MAX_DEPTH = 120

/** Looks at JSON text without parsing it. */
export function nestsDeeperThan(text: string, limit: number): boolean {
  let depth = 0
  let inString = false
  for (let at = 0; at < text.length; at++) {
    const char = text[at]
    if (inString) {
      if (char === '\\') at++
      else if (char === '"') inString = false
    } else if (char === '"') inString = true
    else if (char === ']' || char === '}') depth--
    else if ((char === '[' || char === '{') && ++depth > limit) return true
  }
  return false
}

/** Shares its strings with the original. `structuredClone` does not, and takes longer than parsing the text would. */
export function copyOfJson<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value
  if (Array.isArray(value)) return value.map(copyOfJson) as T
  const copy = { ...value }
  for (const name in copy) if (typeof copy[name] === 'object') copy[name] = copyOfJson(copy[name])
  return copy
}
