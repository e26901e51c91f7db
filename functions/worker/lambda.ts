import type { SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda'
import { messageOf } from '../../shared/errors.ts'
import { suppress } from '../../shared/mail/suppression.ts'
import { iotIdentities } from '../../shared/platform/aws/identities.ts'
import { feedbackOf, type SesEvent } from '../../shared/platform/aws/mail-events.ts'
import { sqsQueue } from '../../shared/platform/aws/queue.ts'
import type { QueueMessage } from '../../shared/platform/ports.ts'
import { awsDeps } from '../aws-deps.ts'
import { required } from '../aws-env.ts'
import { commonPorts } from '../aws-ports.ts'
import { count, log, observed } from '../aws-telemetry.ts'
import { handleMessage } from './handle.ts'

const queue = sqsQueue(required('MOTHER_QUEUE'))
const deps = awsDeps({
  ...commonPorts(),
  queue,
  identities: iotIdentities({ arn: required('MOTHER_IOT_ARN'), policyName: required('MOTHER_IOT_POLICY') }),
})

/** The wait has jitter, so that messages throttled together do not come back together. */
function backOff(receives: number): number {
  return Math.ceil(Math.min(2 ** receives, 300) * (0.5 + Math.random() / 2))
}

/** After this many tries a throttled task is left to the sweeper. */
const THROTTLED_TRIES = 3

/**
 * IoT issues 15 certificates a second, so a large enrolment is throttled for longer than a message's ten tries last.
 * That is no failure: the item stays due, and each sweep queues it again. A task that was asked for early is not due.
 */
function leftToSweeper(body: string, error: unknown, receives: number): boolean {
  if (receives < THROTTLED_TRIES || !(error instanceof Error) || error.name !== 'ThrottlingException') return false
  const message: QueueMessage = JSON.parse(body)
  return message.type === 'task' && !message.now
}

async function handled({ body, messageId, receiptHandle, attributes }: SQSRecord): Promise<boolean> {
  try {
    await handleMessage(deps, JSON.parse(body))
    return true
  } catch (error) {
    const receives = Number(attributes.ApproximateReceiveCount)
    if (leftToSweeper(body, error, receives)) {
      log.warn('left a throttled task to the sweeper', { messageId, error: messageOf(error) })
      return true
    }
    log.warn('a message failed and will be tried again', { messageId, receives, error: messageOf(error) })
    await queue
      .retryIn(receiptHandle, backOff(receives))
      .catch((cause) => log.warn('its retry waits for the visibility timeout', { messageId, error: messageOf(cause) }))
    return false
  }
}

/** Messages are handled side by side, so that a batch takes as long as its slowest and a slow task delays no job. */
async function handleBatch({ Records }: SQSEvent): Promise<SQSBatchResponse> {
  const outcomes = await Promise.all(Records.map(handled))
  const failed = Records.filter((_, at) => !outcomes[at])
  count('MessagesHandled', Records.length - failed.length)
  count('MessagesRetried', failed.length)
  return { batchItemFailures: failed.map(({ messageId }) => ({ itemIdentifier: messageId })) }
}

/** The queue brings batches, and EventBridge brings SES's bounces and complaints. */
export const handler = observed(async (event: SQSEvent | { detail: SesEvent }): Promise<SQSBatchResponse> => {
  if ('Records' in event) return handleBatch(event)
  for (const { address, reason } of feedbackOf(event.detail)) await suppress(deps, address, reason)
  return { batchItemFailures: [] }
})
