import { once } from 'node:events'
import { createServer, request as send } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { type Call, callOf, type WireRequest } from './calls.ts'
import { presignedRefusal } from './presigned.ts'

export interface WireAnswer {
  status: number
  headers?: Record<string, string | string[]>
  body?: string | Buffer
}

export const awsError = (status: number, type: string, message = type): WireAnswer => ({
  status,
  headers: { 'content-type': 'application/json', 'x-amzn-errortype': type },
  body: JSON.stringify({ __type: type, message }),
})

/** An HTTP server on loopback that takes whole requests. What `answer` throws is kept in `faults`. */
export async function serve(answer: (request: WireRequest) => Promise<WireAnswer>) {
  const faults: unknown[] = []
  const server = createServer(async (incoming, outgoing) => {
    const body = await buffer(incoming).catch(() => undefined)
    if (!body) return
    try {
      const url = new URL(`http://${incoming.headers.host}${incoming.url}`)
      const reply = await answer({ method: incoming.method, url, headers: incoming.headers, body })
      outgoing.writeHead(reply.status, reply.headers).end(reply.body)
    } catch (error) {
      faults.push(error)
      outgoing.writeHead(502).end(String(error))
    }
  })
  server.keepAliveTimeout = 0
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    faults,
    stop() {
      server.close()
      server.closeAllConnections()
    },
  }
}

async function relay(to: string, { method, url, headers, body }: WireRequest): Promise<WireAnswer> {
  const { expect: _, ...kept } = headers
  const outgoing = send(to + url.pathname + url.search, { method, headers: kept, agent: false })
  const [incoming] = await once(outgoing.end(body), 'response')
  const { connection: __, ...answered } = incoming.headers
  return { status: incoming.statusCode, headers: answered, body: await buffer(incoming) }
}

/** Stands before moto: records each call, checks presigned requests, and lets a test answer in moto's place. */
export async function startFront(motoUrl: string) {
  const front = {
    calls: [] as Call[],
    now: Date.now,
    /** The inputs of each SendEmail that moto has taken. */
    mails: [],
    sesAccount: { ProductionAccessEnabled: true, SendingEnabled: true },
    intercept: (_call: Call, _request: WireRequest): WireAnswer | undefined | Promise<WireAnswer | undefined> =>
      undefined,
  }
  // moto's server is threaded and its stores take no locks, so a conditional write is atomic only one at a time.
  let turn: Promise<unknown> = Promise.resolve()

  const server = await serve(async (request) => {
    const call = callOf(request)
    front.calls.push(call)
    const refusal = request.url.searchParams.has('X-Amz-Signature') && presignedRefusal(request, front.now())
    if (refusal) return { status: refusal === 'BadDigest' ? 400 : 403, body: `<Error><Code>${refusal}</Code></Error>` }
    const intercepted = await front.intercept(call, request)
    if (intercepted) return intercepted
    // moto lacks this call. AWS answers so for a client that is not connected.
    if (call.needs[0].action === 'iot:DeleteConnection') return awsError(404, 'ResourceNotFoundException')
    if (call.needs[0].action === 'ses:GetAccount') return { status: 200, body: JSON.stringify(front.sesAccount) }
    const answer = turn.then(() => relay(motoUrl, request))
    turn = answer.catch(() => {})
    if (call.service !== 'ses' || (await answer).status !== 200) return answer
    if (call.needs[0].action === 'ses:SendEmail') front.mails.push(JSON.parse(`${request.body}`))
    // moto sends as any identity that it has, though it never calls one verified.
    return {
      status: 200,
      body: JSON.stringify({ ...JSON.parse(`${(await answer).body}`), VerifiedForSendingStatus: true }),
    }
  })
  return Object.assign(front, server)
}
