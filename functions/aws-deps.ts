import { resolve } from 'node:path'
import { DynamoDBClient } from '@aws-sdk/client-dynamodb'
import type { Deps, Settings } from '../shared/deps.ts'
import { CLIENT_OPTIONS } from '../shared/platform/aws/sdk.ts'
import { DynamoStore } from '../shared/platform/aws/table.ts'
import { DOWNLOAD_FOLDER } from '../shared/platform/cli-download.ts'
import { networkHttp } from '../shared/platform/http.ts'
import { Table } from '../shared/platform/table.ts'
import { subscribers } from '../shared/workflows/subscribers.ts'
import { optional, required } from './aws-env.ts'
import { log } from './aws-telemetry.ts'

type Ports = Pick<Deps, 'blobs' | 'queue' | 'broker' | 'identities' | 'renderer' | 'operatorKey' | 'lambda' | 'mail'>

/** A function brings only the ports that its role allows, which also keeps the others' SDK out of its bundle. */
export function awsDeps(ports: Partial<Ports> & Pick<Ports, 'queue'>): Deps {
  const refuse = (port: keyof Ports) => (): never => {
    throw new Error(`this function's role does not allow ${port}; leave that work to the function that has it`)
  }
  const absent = <Port extends keyof Ports>(port: Port) => new Proxy({}, { get: () => refuse(port) }) as Ports[Port]
  const settings: Settings = {
    thingPrefix: required('MOTHER_THING_PREFIX'),
    assetsDir: resolve(required('MOTHER_ASSETS')),
    downloadDir: resolve(DOWNLOAD_FOLDER),
    publicUrl: optional('MOTHER_PUBLIC_URL'),
    openSignUp: optional('MOTHER_OPEN_SIGN_UP') === 'true',
    historyDays: Number(required('MOTHER_HISTORY_DAYS')),
    sweepSeconds: Number(required('MOTHER_SWEEP_SECONDS')),
    advisories: optional('MOTHER_ADVISORIES'),
    allowPrivateWebhooks: false,
  }

  return {
    table: new Table(new DynamoStore(new DynamoDBClient(CLIENT_OPTIONS), required('MOTHER_TABLE'))),
    blobs: absent('blobs'),
    broker: absent('broker'),
    identities: absent('identities'),
    renderer: absent('renderer'),
    operatorKey: refuse('operatorKey'),
    mail: optional('MOTHER_MAIL_FROM') ? absent('mail') : undefined,
    ...ports,
    subscribers,
    http: networkHttp(settings),
    settings,
    log,
    now: Date.now,
  }
}
