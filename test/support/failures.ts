import type { Reporter, TestModule } from 'vitest/node'

/** Ends a run with a line for each failure, as a CI service may show only the end of a long log. */
export class FailureList implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]): void {
    for (const module of modules) {
      const tests = [...module.children.allTests('failed')]
      const file = module.relativeModuleId
      if (tests.length === 0 && !module.ok()) console.log(`FAILED ${file}`)
      for (const test of tests) {
        const [{ message = '', stacks = [] } = {}] = test.result().errors ?? []
        const line = stacks.find((frame) => frame.file === module.moduleId)?.line ?? ''
        console.log(`FAILED ${file}:${line} ${test.name.slice(0, 80)}: ${message.split('\n')[0].slice(0, 160)}`)
      }
    }
  }
}
