import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { type Duration, RemovalPolicy } from 'aws-cdk-lib'
import { PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam'
import * as lambda from 'aws-cdk-lib/aws-lambda'
import { LogGroup, type RetentionDays } from 'aws-cdk-lib/aws-logs'
import { Construct } from 'constructs'
import type { Variable } from '../../functions/aws-env.ts'
import { except } from './exceptions.ts'

// This file is two folders down both as source and as dist/aws/mother.js.
const BUNDLES = fileURLToPath(new URL('../../dist/lambda', import.meta.url))

interface ServiceFunctionProps {
  bundle: 'api' | 'worker' | 'sweeper' | 'render'
  /** Names the deployment in logs and metrics. */
  service: string
  memorySize: number
  timeout: Duration
  logRetention: RetentionDays
  environment: Partial<Record<Variable, string>>
  recursiveLoop?: lambda.RecursiveLoop
  tenancyConfig?: lambda.TenancyConfig
}

export function logGroup(scope: Construct, id: string, retention: RetentionDays): LogGroup {
  return new LogGroup(scope, id, { retention, removalPolicy: RemovalPolicy.DESTROY })
}

/** A role that can write to one log group, where AWS's managed policy allows any. */
export function loggingRole(scope: Construct, logs: LogGroup): Role {
  const role = new Role(scope, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') })
  role.addToPolicy(
    new PolicyStatement({ actions: ['logs:CreateLogStream', 'logs:PutLogEvents'], resources: [logs.logGroupArn] }),
  )
  return role
}

/** One of the prebuilt bundles, with a log group and a role of its own. */
export class ServiceFunction extends Construct {
  readonly function: lambda.Function
  readonly role: Role
  private readonly settings: lambda.FunctionProps

  constructor(scope: Construct, id: string, props: ServiceFunctionProps) {
    super(scope, id)
    const { bundle, service, logRetention, environment, ...sizing } = props
    const folder = join(BUNDLES, bundle)
    if (!existsSync(join(folder, 'index.mjs'))) throw new Error(`${folder} holds no bundle; run \`npm run build\``)

    const logs = logGroup(this, 'Logs', logRetention)
    this.role = loggingRole(this, logs)
    this.settings = {
      ...sizing,
      description: `Mother's ${bundle}`,
      runtime: lambda.Runtime.NODEJS_24_X,
      architecture: lambda.Architecture.ARM_64,
      code: lambda.Code.fromAsset(folder),
      handler: 'index.handler',
      role: this.role,
      logGroup: logs,
      loggingFormat: lambda.LoggingFormat.JSON,
      // Lambda's three lines for every invocation would be most of the log bill.
      systemLogLevelV2: lambda.SystemLogLevel.WARN,
      applicationLogLevelV2: lambda.ApplicationLogLevel.INFO,
      environment: { ...environment, MOTHER_ASSETS: 'assets', POWERTOOLS_SERVICE_NAME: service },
    }
    this.function = this.create(this, 'Function')
  }

  /** Makes a function with this one's bundle, role, log group and variables. */
  create(scope: Construct, id: string, changes: Partial<lambda.FunctionProps> = {}): lambda.Function {
    const made = new lambda.Function(scope, id, { ...this.settings, ...changes })
    except(made, 'L1', 'The runtime moves with a release of Mother, not with an upgrade of the CDK.')
    return made
  }
}
