import { existsSync } from 'node:fs'
import { mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { tryLock } from '../../../infra/local/lock.ts'
import buildLambda, { buildDownload, stampsOf } from '../../../scripts/build/lambda.ts'
import { sha256 } from '../../../shared/hash.ts'
import { ACCOUNT, REGION } from './moto.ts'

const root = fileURLToPath(new URL('../../..', import.meta.url))

export const KMS_KEY = `arn:aws:kms:${REGION}:${ACCOUNT}:key/11111111-2222-3333-4444-555555555555`

export const CONTEXTS = {
  Mother: {},
  Options: {
    domain: 'salt.example.com',
    certificate: `arn:aws:acm:${REGION}:${ACCOUNT}:certificate/11111111-2222-3333-4444-555555555555`,
    zone: 'Z0123456789',
    kmsKey: KMS_KEY,
    openSignUp: 'true',
    historyDays: '90',
    logDays: '7',
    alarmEmail: 'ops@example.com',
    advisories: 'off',
    requestsPerSecond: '500',
    accountQuota: 1000,
  },
  Mailing: { mailFrom: 'mother@mail.example.com' },
  Restored: { existingTable: 'restored-table', existingBucket: 'kept-bucket' },
}

async function synthesize(folder: string) {
  const { App, AssetStaging, Validations } = await import('aws-cdk-lib')
  const { AwsSolutionsChecks } = await import('cdk-nag')
  const { motherStack } = await import('../../../infra/aws/stack.ts')
  // The CDK remembers what this process has staged, and would not copy it again.
  AssetStaging.clearAssetHashCache()
  for (const [stack, context] of Object.entries(CONTEXTS)) {
    // Only the first stack's bundles are run, so the others' are not copied.
    const staging = { 'aws:cdk:disable-asset-staging': stack !== 'Mother' }
    const app = new App({ outdir: join(folder, stack), context: { ...context, ...staging, stack } })
    motherStack(app)
    // A finding with no stated exception fails the synthesis.
    Validations.of(app).addPlugins(new AwsSolutionsChecks(app))
    app.synth()
  }
}

/** The lock is the kernel's, so a test run that was killed leaves none behind. */
async function lock() {
  await mkdir(join(root, 'cdk.out'), { recursive: true })
  for (;;) {
    const unlock = await tryLock(join(root, 'cdk.out/tests.building'))
    if (unlock) return unlock
    await sleep(250)
  }
}

/** Packs the CLI's download once for each build. */
export async function packedDownload() {
  const release = await lock()
  await buildDownload(join(root, 'dist')).finally(release)
}

/** Synthesizes every stack of `CONTEXTS` once for each build, however many test files ask. */
export async function synthesized(stack: keyof typeof CONTEXTS = 'Mother') {
  const builds = join(root, 'cdk.out/tests')
  await mkdir(builds, { recursive: true })
  let folder: string
  const release = await lock()
  try {
    await buildLambda(join(root, 'dist/assets'))
    const stamps = stampsOf(join(root, 'dist'))
    const inputs = [fileURLToPath(import.meta.url), ...(await readdir(stamps)).map((name) => join(stamps, name))]
    const build = sha256(Buffer.concat(await Promise.all(inputs.map((file) => readFile(file)))))
    folder = join(builds, build)
    if (!existsSync(join(folder, 'done'))) {
      // Another test file may still be reading a recent one.
      for (const old of (await readdir(builds)).map((name) => join(builds, name))) {
        if (Date.now() - (await stat(old)).mtimeMs > 3600_000) await rm(old, { recursive: true })
      }
      await synthesize(folder)
      await writeFile(join(folder, 'done'), '')
    }
  } finally {
    await release()
  }
  const assembly = join(folder, stack)
  const file = join(assembly, `${stack}.template.json`)
  const template = JSON.parse(await readFile(file, 'utf8'))
  return { assembly, file, template, ...reader(template) }
}

function reader(template) {
  const resources = Object.entries(template.Resources).map(([id, resource]) => ({ id, ...resource }))
  const all = (type: string) => resources.filter(({ Type }) => Type === type)
  /** `name` is part of the logical id. */
  function one(type: string, name = '') {
    const found = all(type).filter(({ id }) => id.includes(name))
    if (found.length !== 1) throw new Error(`the template has ${found.length} of ${type} ${name}`)
    return found[0]
  }
  return { resources, all, one }
}

/** Fills in `Ref`, `Fn::GetAtt` and `Fn::Join`. `known` has `Id` and `Id.Attribute`; any other is an error. */
export function resolved(value, known: Record<string, string>) {
  if (Array.isArray(value)) return value.map((each) => resolved(each, known))
  if (typeof value !== 'object' || value === null) return value
  if (value['Fn::Join']) return resolved(value['Fn::Join'][1], known).join(value['Fn::Join'][0])
  const name = value.Ref ?? value['Fn::GetAtt']?.join('.')
  if (!name) return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, resolved(each, known)]))
  const found = { 'AWS::Partition': 'aws', 'AWS::Region': REGION, 'AWS::AccountId': ACCOUNT, ...known }[name]
  if (found === undefined) throw new Error(`nothing stands for ${name}`)
  return found
}
