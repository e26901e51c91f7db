import { MotherError, messageOf } from '../../shared/errors.ts'
import { MAX_DEPTH, nestsDeeperThan } from '../../shared/json.ts'
import type { ApiContext } from './route.ts'

export const DEFAULT_MAX_BODY = 2 ** 20
const utf8 = new TextDecoder('utf-8', { fatal: true })

export async function readText(c: ApiContext, maxBytes = DEFAULT_MAX_BODY): Promise<string> {
  const declared = Number(c.req.header('content-length') ?? 0)
  // A body with no declared length is bounded by API Gateway, or by its embedded stand-in.
  const bytes = declared > maxBytes ? undefined : await c.req.arrayBuffer()
  if (!bytes || bytes.byteLength > maxBytes) {
    throw new MotherError(
      413,
      'body_too_large',
      `this request's body may take ${Math.floor(maxBytes / 1024)} KB; send less`,
    )
  }
  try {
    return utf8.decode(bytes)
  } catch {
    throw new MotherError(400, 'bad_json', 'the body is not UTF-8; save it as UTF-8')
  }
}

/** No body reads as `{}`. */
export function parseJson(text: string): unknown {
  if (nestsDeeperThan(text, MAX_DEPTH))
    throw new MotherError(400, 'bad_json', `the body may nest ${MAX_DEPTH} deep; flatten it`)
  try {
    return text.trim() === '' ? {} : JSON.parse(text)
  } catch (error) {
    // The parser's own message quotes the body, which may hold a secret.
    const position = /position (\d+)/.exec(messageOf(error))?.[1]
    throw new MotherError(
      400,
      'bad_json',
      `the body is not JSON${position ? ` at character ${position}` : ''}; check its quotes and commas`,
    )
  }
}
