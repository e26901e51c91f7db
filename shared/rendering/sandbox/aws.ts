import { randomInt } from 'node:crypto'
import { InvokeCommand, LambdaClient } from '@aws-sdk/client-lambda'
import { MotherError } from '../../errors.ts'
import { CLIENT_OPTIONS, ignoring } from '../../platform/aws/sdk.ts'
import type { Renderer } from '../renderer.ts'
import { rendererOver } from './jobs.ts'
import { pack, unpack } from './payload.ts'
import { unavailable } from './thread.ts'

// A render may be silent for its whole time limit, and one that timed out is not worth repeating within the request.
const OPTIONS = { maxAttempts: 2, requestHandler: { ...CLIENT_OPTIONS.requestHandler, socketTimeout: 26_000 } }

/** Each caller holds one of the instances that a render needs. If all came back together, none would be free again. */
function throttled(): MotherError {
  const message = 'the AWS account has no Lambda instance free for a render; try again, or ask AWS for a higher quota'
  return new MotherError(503, 'renderer_busy', message, { retryAfter: randomInt(2, 16) })
}

/** Invokes the render function, which must be in tenant isolation mode: Lambda then never shares its instances. */
export function lambdaRenderer(functionName: string, client = new LambdaClient(OPTIONS)): Renderer {
  return rendererOver(async (tenant, job) => {
    const Payload = JSON.stringify({ tenant, job: pack(job) })
    const reply = await client
      .send(new InvokeCommand({ FunctionName: functionName, TenantId: tenant, Payload }))
      .catch(ignoring('TooManyRequestsException'))
    if (!reply) throw throttled()
    // The function's own log has the cause.
    if (!reply.Payload || reply.FunctionError) throw unavailable()
    return unpack(JSON.parse(Buffer.from(reply.Payload).toString()))
  })
}
