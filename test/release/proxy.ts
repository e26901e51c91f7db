import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { decodeJwt } from 'jose'

/** A real minion's grains and packages would describe the machine that recorded them. */
function invented(body) {
  const system = { os: 'Debian', os_family: 'Debian', osrelease: '12', osmajorrelease: 12 }
  const packages = [{ name: 'libssl3', version: '3.0.11-1', source: 'openssl', sourceVersion: '3.0.11-1' }]
  return {
    ...body,
    ...(body.grains && { grains: { ...system, role: body.grains.role, tier: body.grains.tier } }),
    ...(body.minions && { minions: body.minions.map(invented) }),
    ...(body.packages && { packages }),
  }
}

/** The minion whose pillar a gateway compiles. */
const WAITER = 'vault1'

const signerOf = (header = '') => (header.includes('.') ? decodeJwt(header.replace('Bearer ', '')).sub : undefined)

/** Passes requests on one at a time, so that their order is the order to replay, and keeps the API's. */
export async function recordingProxy(target: string) {
  const exchanges = []
  let turn = Promise.resolve()
  const server = createServer(async (incoming, outgoing) => {
    const { method, url: path } = incoming
    const raw = await buffer(incoming)
    const body =
      raw.length && path.startsWith('/minion/') ? Buffer.from(JSON.stringify(invented(JSON.parse(`${raw}`)))) : raw
    const headers = { ...incoming.headers, 'content-length': body.length }
    const signer = signerOf(headers.authorization)
    async function pass(exchange = {}) {
      const [response] = await once(request(target + path, { method, headers }).end(body), 'response')
      const answer = await buffer(response)
      outgoing.writeHead(response.statusCode, response.headers).end(answer)
      if (method === 'PUT' && path.startsWith('/_blob?')) return exchanges.push({ path, upload: `${body}` })
      if (!/^\/(minion\/)?v1\//.test(path) || !response.headers['content-type']?.includes('json')) return
      Object.assign(exchange, {
        method,
        path,
        signer,
        body: body.length ? JSON.parse(`${body}`) : undefined,
        status: response.statusCode,
        answer: JSON.parse(`${answer}`),
      })
      if (!exchange.waits) exchanges.push(exchange)
    }
    turn = turn.then(async () => {
      if (signer !== WAITER || !path.endsWith('/pillar')) return pass()
      // Its answer comes only after a gateway's requests, which must not wait behind it.
      const exchange = { waits: true }
      exchanges.push(exchange)
      void pass(exchange)
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    exchanges,
    stop: () => server.close().closeAllConnections(),
  }
}
