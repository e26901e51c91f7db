import type { Reporter } from 'vitest/node'

/** Ends a run with a line for each failure, as a CI service may show only the end of a long log. */
export const failureList: Reporter = {
  onTestRunEnd(modules, unhandled) {
    const say = (where: string, { message = '' }) =>
      console.log(`FAILED ${where}: ${message.split('\n')[0].slice(0, 160)}`)
    for (const module of modules) {
      const file = module.relativeModuleId
      for (const suite of [module, ...module.children.allSuites()]) for (const error of suite.errors()) say(file, error)
      for (const test of module.children.allTests('failed')) {
        const [error] = test.result().errors
        const line = error.stacks?.find((frame) => frame.file === module.moduleId)?.line ?? ''
        say(`${file}:${line} ${test.name.slice(0, 80)}`, error)
      }
    }
    for (const error of unhandled) say('outside any test', error)
  },
}
