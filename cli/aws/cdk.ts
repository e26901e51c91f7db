import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { delimiter, dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { MotherError } from '../../shared/errors.ts'
import { DIST } from '../package-paths.ts'
import type { Account } from './account.ts'

const APP = pathToFileURL(join(DIST, 'aws', 'app.js'))

export type Cdk = (args: [string, ...string[]], context: object, account: Account) => Promise<void>

/** Runs the CDK's own CLI on the prebuilt app, in an empty folder so that no other project's cdk.json applies. */
export const runCdk: Cdk = async (args, context, { region, profile }) => {
  const bin = join(dirname(createRequire(import.meta.url).resolve('aws-cdk/package.json')), 'bin', 'cdk')
  const cwd = await mkdtemp(join(tmpdir(), 'mother-cdk-'))
  // Ctrl-C reaches the CDK too; we outlive it to remove the folder.
  const wait = () => {}
  process.on('SIGINT', wait)
  try {
    // The CDK hands `app` to a shell, so no path goes in it.
    await writeFile(join(cwd, 'app.mjs'), `import ${JSON.stringify(APP.href)}\n`)
    const settings = { app: 'node app.mjs', notices: false, versionReporting: false, context }
    await writeFile(join(cwd, 'cdk.json'), JSON.stringify(settings))
    const cdk = spawn(process.execPath, [bin, ...args, ...(profile ? ['--profile', profile] : [])], {
      cwd,
      env: {
        ...process.env,
        PATH: dirname(process.execPath) + delimiter + (process.env.PATH ?? ''),
        AWS_REGION: region,
        CDK_DISABLE_CLI_TELEMETRY: 'true',
      },
      // Standard output is kept for our own result.
      stdio: ['inherit', process.stderr, 'inherit'],
    })
    const [code] = await once(cdk, 'exit')
    if (code !== 0) {
      throw new MotherError(503, 'cdk_failed', `cdk ${args[0]} failed; put right what it says above and run this again`)
    }
  } finally {
    process.off('SIGINT', wait)
    await rm(cwd, { recursive: true, force: true })
  }
}
