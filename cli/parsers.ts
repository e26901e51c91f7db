/** Readers of options' values, for commander. */
import { InvalidArgumentError } from 'commander'
import { messageOf } from '../shared/errors.ts'
import { parseDuration } from '../shared/time.ts'

/** Gives seconds. */
export function duration(text: string): number {
  try {
    return parseDuration(text)
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error))
  }
}

export function wholeNumber(text: string): number {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError('Give a whole number.')
  return Number(text)
}

/** For an option that may be repeated, or hold several values with commas. */
export function list(text: string, before: string[] = []): string[] {
  return [
    ...before,
    ...text
      .split(',')
      .map((value) => value.trim())
      .filter(Boolean),
  ]
}

/** For a repeated `NAME=VALUE` option. */
export function pairs(text: string, before: Record<string, string> = {}): Record<string, string> {
  const at = text.indexOf('=')
  if (at < 1) throw new InvalidArgumentError('Write it as NAME=VALUE.')
  return { ...before, [text.slice(0, at)]: text.slice(at + 1) }
}

export function truth(text: string): boolean {
  if (!/^(true|yes|on|1|false|no|off|0)$/i.test(text)) throw new InvalidArgumentError('Give True or False.')
  return /^(true|yes|on|1)$/i.test(text)
}

export function oneOf(names: readonly string[], aliases: Record<string, string> = {}): (text: string) => string {
  return (text) => {
    const name = names.find(
      (known) => known.toLowerCase() === text.toLowerCase() || known === aliases[text.toLowerCase()],
    )
    if (!name) throw new InvalidArgumentError(`Give one of ${names.join(', ')}.`)
    return name
  }
}

export function positive(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Give a whole number, 1 or more.')
  return Number(text)
}

export function share(text: string): string {
  if (!/^([1-9]\d{0,4}|([1-9]\d?|100)%)$/.test(text))
    throw new InvalidArgumentError('Give a number, or a share such as 25%.')
  return text
}

export const upTo = (most: number) => (text: string) => {
  if (wholeNumber(text) > most) throw new InvalidArgumentError(`Give a number from 0 to ${most}.`)
  return Number(text)
}

/** An unset shell variable must not stand for the current folder, or for a default. */
export function filled(text: string): string {
  if (!text.trim()) throw new InvalidArgumentError('It cannot be empty.')
  return text
}

export function filledList(text: string, before?: string[]): string[] {
  if (list(text).length === 0) throw new InvalidArgumentError('It cannot be empty.')
  return list(text, before)
}
