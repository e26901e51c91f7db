import { AccessLogFormat } from 'aws-cdk-lib/aws-apigateway'
import * as apigateway from 'aws-cdk-lib/aws-apigatewayv2'
import { HttpLambdaIntegration } from 'aws-cdk-lib/aws-apigatewayv2-integrations'
import type { IFunction } from 'aws-cdk-lib/aws-lambda'
import type { RetentionDays } from 'aws-cdk-lib/aws-logs'
import { ARecord, RecordTarget } from 'aws-cdk-lib/aws-route53'
import { ApiGatewayv2DomainProperties } from 'aws-cdk-lib/aws-route53-targets'
import { Construct } from 'constructs'
import { except } from './exceptions.ts'
import type { MotherDomain } from './props.ts'
import { logGroup } from './service-function.ts'

/** The smallest regions' quota, which a stage may not exceed. */
const MAX_BURST = 1250

/** No query string and no header: those can hold a token. */
const ACCESS_LOG = {
  id: '$context.requestId',
  ip: '$context.identity.sourceIp',
  method: '$context.httpMethod',
  path: '$context.path',
  status: '$context.status',
  ms: '$context.responseLatency',
  error: '$context.integrationErrorMessage',
}

interface ApiGatewayProps {
  name: string
  domain: MotherDomain | undefined
  requestsPerSecond: number
  logRetention: RetentionDays
}

export class ApiGateway extends Construct {
  readonly api: apigateway.HttpApi
  readonly url: string
  /** What the custom domain's DNS record must point at. */
  readonly domainTarget: string | undefined

  constructor(scope: Construct, id: string, { name, domain, requestsPerSecond, logRetention }: ApiGatewayProps) {
    super(scope, id)
    this.api = new apigateway.HttpApi(this, 'Api', { apiName: name, createDefaultStage: false })

    const domainName =
      domain && new apigateway.DomainName(this, 'Domain', { domainName: domain.name, certificate: domain.certificate })
    // Any other stage would put its name into every path.
    this.api.addStage('Stage', {
      stageName: '$default',
      autoDeploy: true,
      throttle: { rateLimit: requestsPerSecond, burstLimit: Math.min(requestsPerSecond, MAX_BURST) },
      accessLogSettings: {
        destination: new apigateway.LogGroupLogDestination(logGroup(this, 'AccessLogs', logRetention)),
        format: AccessLogFormat.custom(JSON.stringify(ACCESS_LOG)),
      },
      domainMapping: domainName && { domainName },
    })

    if (domainName && domain.zone) {
      const alias = new ApiGatewayv2DomainProperties(domainName.regionalDomainName, domainName.regionalHostedZoneId)
      new ARecord(this, 'Record', {
        zone: domain.zone,
        recordName: `${domain.name}.`,
        target: RecordTarget.fromAlias(alias),
      })
    }
    this.url = domain ? `https://${domain.name}` : this.api.apiEndpoint
    this.domainTarget = domainName?.regionalDomainName
  }

  /** Apart from the constructor, because the function's environment holds the URL. */
  serve(handler: IFunction, waiter: IFunction, smallWaiter: IFunction): void {
    const get = (path: string) => apigateway.HttpRouteKey.with(path, apigateway.HttpMethod.GET)
    this.route('Route', apigateway.HttpRouteKey.DEFAULT, handler)
    this.route('WaitRoute', get('/v1/jobs/{jid}/wait'), waiter)
    this.route('SmallWait', get('/v1/small-jobs/{jid}/wait'), smallWaiter)
  }

  private route(id: string, routeKey: apigateway.HttpRouteKey, handler: IFunction): void {
    const integration = new HttpLambdaIntegration('Integration', handler)
    except(
      new apigateway.HttpRoute(this, id, { httpApi: this.api, routeKey, integration }),
      'APIG4',
      "The function checks each route's declared permission, against keys that it reads on request.",
    )
  }
}
