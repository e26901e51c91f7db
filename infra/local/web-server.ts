import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import { createServer as createTlsServer } from 'node:https'
import type { Server, Socket } from 'node:net'
import type { TlsOptions } from 'node:tls'
import { MotherError, messageOf } from '../../shared/errors.ts'
import type { Log } from '../../shared/platform/ports.ts'
import { apiGateway, type Fetch, type Forward, type Problem, refuseUnread, sendProblem } from './api-gateway.ts'
import type { SignedUrls } from './signed-urls.ts'

export interface WebServer {
  server: Server
  /** Until this is called, requests to the API wait. */
  serve(fetch: Fetch): void
  /** Takes no more connections, and waits for the requests under way. */
  drain(): Promise<void>
  close(): void
}

export function createWebServer(urls: SignedUrls, log: Log, tls?: TlsOptions): WebServer {
  const underWay = new Set<Promise<void>>()
  const sockets = new Set<Socket>()
  let serve: (fetch: Fetch) => void = () => {}
  const mounted = new Promise<Forward>((resolve) => {
    serve = (fetch) => resolve(apiGateway(fetch, problemOf))
  })

  function problemOf(error: unknown): Problem {
    if (error instanceof MotherError) return [error.status, error.code, error.message]
    log.error('a request failed', { error: messageOf(error) })
    return [500, 'internal', "the service failed; the cause is in the service's log"]
  }

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    try {
      await (urls.owns(request) ? urls.serve(request, response) : (await mounted)(request, response))
    } catch (error) {
      if (response.headersSent || response.destroyed) return void response.destroy()
      // A client that is still sending reads no answer until it has finished.
      request.resume()
      sendProblem(response, ...problemOf(error))
    }
  }

  // API Gateway's limit on headers; the hour is for signed uploads. Idle connections outlast a minion's heartbeat.
  const options = { maxHeaderSize: 10_240, requestTimeout: 3600_000, keepAliveTimeout: 65_000 }
  const server = tls ? createTlsServer({ ...options, ...tls }) : createServer(options)
  server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    const run = answer(request, response).finally(() => underWay.delete(run))
    underWay.add(run)
  })
  server.on('clientError', refuseUnread)
  server.on('connection', (socket: Socket) => {
    sockets.add(socket.once('close', () => sockets.delete(socket)))
  })

  return {
    server,
    serve,
    async drain() {
      server.close()
      await Promise.all(underWay)
    },
    close() {
      for (const socket of sockets) socket.destroy()
    },
  }
}
