import { Stack, Token } from 'aws-cdk-lib'
import { EventBus, Rule } from 'aws-cdk-lib/aws-events'
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets'
import type { IFunction } from 'aws-cdk-lib/aws-lambda'
import { CfnConfigurationSetEventDestination, ConfigurationSet } from 'aws-cdk-lib/aws-ses'
import { Construct } from 'constructs'
import { Address } from '../../shared/mail/address.ts'
import { SES_EVENT_TYPES } from '../../shared/platform/aws/mail-events.ts'

/** What SES needs beside a verified sender, which the stack does not make: an account often has one already. */
export class Mail extends Construct {
  readonly from: string
  readonly configurationSet: string
  /** Starts the ARNs of SES's resources. */
  readonly arn: string

  constructor(scope: Construct, id: string, { from, name }: { from: string; name: string }) {
    super(scope, id)
    if (!Token.isUnresolved(from) && Address.safeParse(from).data !== from.toLowerCase()) {
      throw new Error(`mailFrom must be one address, such as mother@example.com, not ${from}`)
    }
    const stack = Stack.of(this)
    const set = new ConfigurationSet(this, 'Set', { configurationSetName: name })
    new CfnConfigurationSetEventDestination(this, 'Feedback', {
      configurationSetName: set.configurationSetName,
      eventDestination: {
        enabled: true,
        matchingEventTypes: ['bounce', 'complaint'],
        // SES publishes only to the default bus.
        eventBridgeDestination: { eventBusArn: EventBus.fromEventBusName(this, 'Bus', 'default').eventBusArn },
      },
    })
    this.from = from
    this.configurationSet = set.configurationSetName
    this.arn = `arn:${stack.partition}:ses:${stack.region}:${stack.account}`
  }

  /** The rule calls the worker itself, as EventBridge could not write to a queue under a key that the stack does not own. */
  reportTo(worker: IFunction): void {
    new Rule(this, 'Rule', {
      eventPattern: {
        source: ['aws.ses'],
        detailType: SES_EVENT_TYPES,
        detail: { mail: { tags: { 'ses:configuration-set': [this.configurationSet] } } },
      },
      targets: [new LambdaFunction(worker)],
    })
  }
}
