import { defineConfig } from 'vitest/config'
import { failureList } from './test/support/failures.ts'
import { ALL, SLOWEST_FILES } from './test/support/lanes.ts'
import { LongestFirst } from './test/support/sequencer.ts'

export const common = {
  // Real Salt on a small machine is slow; a timeout here only guards against a hang.
  testTimeout: 240_000,
  hookTimeout: 300_000,
  expect: { poll: { timeout: 60_000, interval: 100 } },
  setupFiles: ['test/support/reset.ts'],
  env: {
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_REGION: 'us-east-1',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    CDK_DISABLE_CLI_TELEMETRY: 'true',
    PYTHONDONTWRITEBYTECODE: '',
    TEST_RARE_GC: '1',
  },
}

/** `vi.mock` cannot replace a module that an earlier file has loaded. */
const MOCKING = ['test/functions/api/schemathesis/*.test.ts']

export default defineConfig({
  test: {
    // More than there are cores, as many tests mostly wait. Set in a project, it would override `--maxWorkers`.
    maxWorkers: 4,
    globalSetup: ['test/support/setup.ts'],
    reporters: ['default', failureList],
    sequence: { sequencer: LongestFirst },
    projects: [
      // Files share their worker's modules: loading the service anew for each would take a quarter of the run.
      {
        test: {
          ...common,
          name: 'shared',
          include: ['test/**/*.test.ts'],
          exclude: [...MOCKING, ...(ALL ? [] : SLOWEST_FILES)],
          isolate: false,
        },
      },
      { test: { ...common, name: 'isolated', include: MOCKING } },
    ],
  },
})
