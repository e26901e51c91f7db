import { createReadStream } from 'node:fs'
import { MAX_SCOPE_BYTES } from '../../shared/rendering/limits.ts'
import { decodeText } from '../../shared/salt/text.ts'
import { type Json, toTagged } from '../../shared/salt/values.ts'
import { parseYaml } from '../../shared/salt/yaml.ts'
import { CliError, EXIT } from '../errors.ts'
import { askUnseen } from '../prompt.ts'

export interface ValueOptions {
  file?: string
  yaml?: boolean
  text?: boolean
}

/** A secret must arrive as it was typed, so nothing is read as YAML unless asked: `0123` and `no` stay text. */
export async function readValue(
  written: string | undefined,
  { file, yaml, text }: ValueOptions,
  ifEmpty = "the value is empty; to store empty text, give '' as the value",
): Promise<Json> {
  if (written !== undefined && file !== undefined) throw new CliError('give a value or --file, not both', EXIT.usage)
  if (written !== undefined) {
    if (yaml) return toTagged(parseYaml(written))
    return !text && /^(true|false|0|-?[1-9]\d{0,14})$/.test(written) ? JSON.parse(written) : written
  }
  const bytes =
    file === undefined && process.stdin.isTTY
      ? Buffer.from(await askUnseen('Value (not shown): '))
      : await readAll(file)
  // A failed command before a pipe must not blank a secret.
  if (!bytes.length) throw new CliError(ifEmpty, EXIT.usage)
  if (yaml) return toTagged(parseYaml(bytes))
  const decoded = decodeText(bytes)
  // `echo` and editors end a lone line with a break that is no part of it.
  return decoded === undefined ? toTagged(bytes) : decoded.replace(/^([^\r\n]*)\r?\n$/, '$1')
}

async function readAll(file: string | undefined): Promise<Buffer> {
  const parts: Buffer[] = []
  let size = 0
  try {
    for await (const part of file === undefined ? process.stdin : createReadStream(file)) {
      size += part.length
      if (size > MAX_SCOPE_BYTES) break
      parts.push(part)
    }
  } catch (error) {
    throw new CliError(
      `cannot read ${file ?? 'the input'} (${(error as NodeJS.ErrnoException).code}); check the path`,
      EXIT.usage,
    )
  }
  if (size > MAX_SCOPE_BYTES)
    throw new CliError(`a value holds up to ${MAX_SCOPE_BYTES / 1024} KB; put larger data in pillar/`)
  return Buffer.concat(parts)
}
