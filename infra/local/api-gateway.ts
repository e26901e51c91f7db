import type { IncomingMessage, ServerResponse } from 'node:http'
import { STATUS_CODES } from 'node:http'
import type { Duplex } from 'node:stream'
import { getRequestListener, RequestError } from '@hono/node-server'
import { MotherError } from '../../shared/errors.ts'

export const TIMEOUT_MS = 29_000
export const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024
const PROBLEM_HEADERS = { 'content-type': 'application/problem+json' }

export type Fetch = (request: Request, caller: { sourceIp: string }) => Response | Promise<Response>

export type Problem = [status: number, code: string, detail: string]
export type Forward = (incoming: IncomingMessage, outgoing: ServerResponse) => Promise<void>

/**
 * API Gateway in front of Lambda: whole requests and whole answers, within AWS's limits. Hono's listener also replaces
 * the global `Request` and `Response` with ones that make no streams, which halves what a request costs.
 */
export function apiGateway(fetch: Fetch, problemOf: (error: unknown) => Problem): Forward {
  const listener = getRequestListener(
    (request, { incoming }) => {
      const sourceIp = (incoming.socket.remoteAddress ?? '').replace(/^::ffff:(?=\d+\.)/, '')
      return inTime(withinLimit(request, fetch(request, { sourceIp })))
    },
    {
      autoCleanupIncoming: false,
      errorHandler: (error) => problem(...problemOf(error instanceof RequestError ? unreadable() : error)),
    },
  )
  return async (incoming, outgoing) =>
    listener(Object.assign(incoming, { rawBody: await readBody(incoming) }), outgoing)
}

export function inTime(answer: Promise<Response>): Promise<Response> {
  return new Promise((resolve, reject) => {
    const late = () => resolve(problem(504, 'timeout', 'the service took more than 29 s to answer; try again'))
    const timer = setTimeout(late, TIMEOUT_MS).unref()
    answer.then(resolve, reject).finally(() => clearTimeout(timer))
  })
}

async function withinLimit({ method }: Request, answer: Response | Promise<Response>): Promise<Response> {
  const response = await answer
  const { status, headers } = response
  if (method === 'HEAD' || alwaysFits(Number(headers.get('content-length') ?? Infinity))) return response
  const body = response.body && Buffer.from(await response.arrayBuffer())
  if (!body || fitsLambda(body, headers.get('content-type'))) return new Response(body, { status, headers })
  return problem(502, 'answer_too_large', 'the answer is larger than 6 MB; ask for less at a time')
}

function problem(status: number, code: string, detail: string): Response {
  return new Response(problemText(status, code, detail), { status, headers: PROBLEM_HEADERS })
}

export function sendProblem(outgoing: ServerResponse, status: number, code: string, detail: string): void {
  outgoing.writeHead(status, PROBLEM_HEADERS)
  outgoing.end(problemText(status, code, detail))
}

/** Answers what Node cannot read as a request, which it would otherwise refuse without saying why. */
export function refuseUnread(error: NodeJS.ErrnoException, socket: Duplex): void {
  if (!socket.writable || !error.code?.startsWith('HPE_')) return void socket.destroy()
  const [status, code, detail] =
    error.code === 'HPE_HEADER_OVERFLOW'
      ? [431, 'headers_too_large', "a request's URL and headers may take 10 KB; shorten them"]
      : [400, 'bad_request', 'the request is not valid HTTP; check its URL and headers']
  const head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\ncontent-type: application/problem+json\r\nconnection: close`
  socket.end(`${head}\r\n\r\n${problemText(status, code, detail)}`, () => socket.destroy())
}

function problemText(status: number, code: string, detail: string): string {
  return JSON.stringify({ type: 'about:blank', title: STATUS_CODES[status], status, code, detail })
}

const unreadable = (): MotherError =>
  new MotherError(400, 'bad_request', 'the method, path or Host header is not valid')

async function readBody(incoming: IncomingMessage): Promise<Buffer> {
  const { method = '', url = '', headers } = incoming
  const body = Number(headers['content-length']) > MAX_PAYLOAD_BYTES ? undefined : await readUpToLimit(incoming)
  if (!body || !fitsLambda(body, headers['content-type'])) {
    throw new MotherError(
      413,
      'request_too_large',
      'a request is at most 6 MB, or 4.5 MB if binary; send less at a time',
    )
  }
  const validHost = /^([\w.-]+|\[[\da-f:.]+\])(:\d+)?$/i.test(headers.host ?? '')
  if (!validHost || !url.startsWith('/') || method === 'TRACE') throw unreadable()
  return body
}

function readUpToLimit(incoming: IncomingMessage): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = []
    let size = 0
    incoming.on('data', (chunk: Buffer) => {
      size += chunk.length
      if (size <= MAX_PAYLOAD_BYTES) chunks.push(chunk)
      else resolve(undefined)
    })
    incoming.on('end', () => resolve(Buffer.concat(chunks))).on('error', reject)
  })
}

/** Escaping makes six bytes of one at most. */
const alwaysFits = (bytes: number): boolean => bytes * 6 < MAX_PAYLOAD_BYTES

/** Lambda's payload is JSON that holds the body as a string: escaped if it is text, else in Base64. */
function fitsLambda(body: Buffer, contentType: string | null | undefined): boolean {
  if (alwaysFits(body.length)) return true
  const text = /^text\/|[/+](json|xml)\b/i.test(contentType ?? '')
  return (text ? Buffer.byteLength(JSON.stringify(body.toString())) : (body.length * 4) / 3) <= MAX_PAYLOAD_BYTES
}
