import type { Command } from 'commander'
import { command } from '../command.ts'
import { duration } from '../parsers.ts'

export function register(program: Command): void {
  command(
    program,
    'doctor [minion]',
    'Check the service end to end with a throw-away minion, or check one of your own',
    'mother doctor',
    'mother doctor web-1',
  )
    .option('--timeout <duration>', 'how long to wait for each part', duration, 45)
    .action(async (minion, options) => (await import('../doctor/doctor.ts')).doctor(minion, options))
}
