import { EventEmitter } from 'node:events'
import type { Waker } from '../../shared/platform/ports.ts'

export function localWaker<T>(): Waker<T> {
  const emitter = new EventEmitter().setMaxListeners(0)
  return {
    listen(topic, hear) {
      emitter.on(topic, hear)
      return () => void emitter.off(topic, hear)
    },
    tell: (topic, news) => void emitter.emit(topic, news),
  }
}
