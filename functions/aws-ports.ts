import type { Deps } from '../shared/deps.ts'
import { optional, required } from './aws-env.ts'

/** A port whose adapter is imported at its first call. Each method then gives a promise of what the adapter's gives. */
export function lazy<Port extends object>(load: () => Promise<Port>): Port {
  let port: Promise<Port> | undefined
  const call = async (method: PropertyKey, args: unknown[]) => {
    port ??= load()
    return (Reflect.get(await port, method) as (...args: unknown[]) => unknown)(...args)
  }
  return new Proxy({} as Port, {
    get:
      (_, method) =>
      (...args: unknown[]) =>
        call(method, args),
  })
}

/** The ports that the API and the worker both use. Most requests need none of them, so they load late. */
export function commonPorts(): Pick<Deps, 'blobs' | 'broker' | 'renderer' | 'mail'> {
  const [bucket, render] = [required('MOTHER_BUCKET'), required('MOTHER_RENDER_FUNCTION')]
  const host = required('MOTHER_IOT_ENDPOINT')
  // The SDK's own variable, which it would pass over once given an endpoint.
  const endpoint = process.env.AWS_ENDPOINT_URL_IOT_DATA_PLANE
  const s3 = lazy(async () => (await import('../shared/platform/aws/blobs.ts')).s3Blobs(bucket))
  const from = optional('MOTHER_MAIL_FROM')
  const sender = from && { from, configurationSet: required('MOTHER_MAIL_SET') }
  return {
    mail: sender ? lazy(async () => (await import('../shared/platform/aws/mail.ts')).sesMail(sender)) : undefined,
    blobs: {
      put: s3.put,
      get: s3.get,
      stat: s3.stat,
      delete: s3.delete,
      signUpload: s3.signUpload,
      signDownload: s3.signDownload,
      async *list(prefix, after) {
        yield* await s3.list(prefix, after)
      },
    },
    broker: lazy(async () => (await import('../shared/platform/aws/broker.ts')).iotBroker(host, { endpoint })),
    renderer: lazy(async () => (await import('../shared/rendering/sandbox/aws.ts')).lambdaRenderer(render)),
  }
}
