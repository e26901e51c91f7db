/* Takes from this process every source of time and chance, and the two costs that would dwarf the handlers' own. */
import crypto from 'node:crypto'
import { syncBuiltinESMExports } from 'node:module'
import timers from 'node:timers/promises'
import zlib from 'node:zlib'
import { joseToDer } from 'ecdsa-sig-formatter'
import type { World } from './world.ts'

// zlib's own answer from another thread. They are replaced on import, as modules keep them when they load.
for (const name of ['gzip', 'gunzip']) {
  const inline = (...args) => args.pop()(null, zlib[`${name}Sync`](...args))
  Object.defineProperty(zlib, name, { value: inline })
}
syncBuiltinESMExports()

const spki = new WeakMap()

/** Stands for ES256, which is slow: it is as specific to a key and a text, and proves nothing. */
export const signature = (publicKey: string, text): Buffer =>
  crypto.createHash('sha512').update(publicKey).update(text).digest()

export function takeOverHost(world: () => World) {
  Math.random = () => world().random()
  performance.now = () => world().now
  crypto.randomInt = (below) => world().between(0, below - 1)
  crypto.randomBytes = (size) => Buffer.allocUnsafe(size).map(() => world().random() * 256)
  timers.setTimeout = (ms) => world().sleep(ms)
  crypto.verify = (_algorithm, text, key, signed, done) => {
    if (!spki.has(key)) spki.set(key, key.export({ format: 'der', type: 'spki' }).toString('base64'))
    done(null, joseToDer(signature(spki.get(key), text), 'ES256').equals(signed))
  }
  syncBuiltinESMExports()

  // No stream is made for a body.
  globalThis.Response = class {
    constructor(text, { status = 200 } = {}) {
      Object.assign(this, { text, status })
    }
  }
}

export function lightRequest(method: string, path: string, headers: Record<string, string>, body = '') {
  return {
    method,
    url: `https://mother.test${path}`,
    headers: Object.assign(new Map(Object.entries(headers)), {
      forEach: (use) => Object.entries(headers).map(([name, value]) => use(value, name)),
    }),
    arrayBuffer: async () => new TextEncoder().encode(body).buffer,
  }
}
