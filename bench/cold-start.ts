/** `npm run bench:cold-start`: how long the built API bundle takes to import in a new process. */
import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import type { Variable } from '../functions/aws-env.ts'

const RUNS = 15
const TARGET_MS = 250

// Importing makes no call, so these need name nothing real.
const env: Partial<Record<Variable | `AWS_${string}`, string>> = {
  AWS_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: 'none',
  AWS_SECRET_ACCESS_KEY: 'none',
  AWS_ENDPOINT_URL: 'http://127.0.0.1',
  AWS_ENDPOINT_URL_IOT_DATA_PLANE: 'http://127.0.0.1',
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  MOTHER_ASSETS: 'assets',
  MOTHER_TABLE: 'none',
  MOTHER_BUCKET: 'none',
  MOTHER_QUEUE: 'none',
  MOTHER_IOT_ENDPOINT: 'none',
  MOTHER_THING_PREFIX: 'none',
  MOTHER_RENDER_FUNCTION: 'none',
  MOTHER_OPERATOR_SECRET: 'none',
  MOTHER_HISTORY_DAYS: '30',
  MOTHER_SWEEP_SECONDS: '60',
  MOTHER_WORKERS: '2',
}

const script = `const [start, cpu] = [performance.now(), process.cpuUsage()]
await import('./index.mjs')
const { user, system } = process.cpuUsage(cpu)
console.log(JSON.stringify([performance.now() - start, (user + system) / 1000]))`

const cwd = fileURLToPath(new URL('../dist/lambda/api', import.meta.url))
const runs: [number, number][] = Array.from({ length: RUNS }, () =>
  JSON.parse(execFileSync(process.execPath, ['--input-type=module', '-e', script], { cwd, env, encoding: 'utf8' })),
)
const median = (at: 0 | 1): number => Math.round(runs.map((run) => run[at]).sort((a, b) => a - b)[RUNS >> 1] ?? 0)

console.log(`The API bundle imports in ${median(0)} ms (${median(1)} ms of CPU); the target is ${TARGET_MS} ms.`)
console.log(`Median of ${RUNS} new processes on Node ${process.version}.`)
