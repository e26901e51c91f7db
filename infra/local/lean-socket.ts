import type { Socket } from 'node:net'
import { Duplex } from 'node:stream'

/**
 * Hides a socket from Node's TLS. Given the socket itself, TLS keeps a buffer of 64 KB for as long as the connection
 * lasts, which triples what an idle minion takes. Given any other stream, it keeps only as much as has arrived at once.
 */
export class LeanSocket extends Duplex {
  constructor(private readonly socket: Socket) {
    super()
    socket.on('data', (chunk) => this.push(chunk) || socket.pause())
    // A socket closes after an error too.
    socket.on('error', () => {}).on('close', () => this.destroy())
  }

  override _read(): void {
    this.socket.resume()
  }

  override _write(chunk: Buffer, _encoding: BufferEncoding, done: (error?: Error | null) => void): void {
    this.socket.write(chunk, done)
  }

  override _final(done: () => void): void {
    this.socket.end(done)
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.socket.destroy()
    done(error)
  }
}
