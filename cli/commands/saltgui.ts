import type { Command } from 'commander'
import { command } from '../command.ts'
import { upTo } from '../parsers.ts'
import type { SaltGuiOptions } from '../saltgui/saltgui.ts'

export function register(program: Command): void {
  command(
    program,
    'saltgui <dir>',
    'Serve your own copy of SaltGUI on this machine, against the service, until Ctrl-C',
    'mother saltgui ~/src/SaltGUI',
    'mother saltgui ~/src/SaltGUI --settings /etc/salt/master.d/saltgui.conf',
  )
    .option('--port <n>', '0 picks a free one', upTo(65_535), 3333)
    .option('--settings <file>', "a master's configuration, for its saltgui_templates and other saltgui_ settings")
    .action(async (dir: string, options: SaltGuiOptions) =>
      (await import('../saltgui/saltgui.ts')).saltGui(dir, options),
    )
}
