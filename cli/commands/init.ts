import type { Command } from 'commander'
import { command, type JsonOption } from '../command.ts'
import { CliError, EXIT } from '../errors.ts'
import { KINDS } from '../init/templates.ts'
import { print } from '../print.ts'

export function register(program: Command): void {
  command(
    program,
    'init <kind> [dir]',
    `Start a project (${KINDS.join(', ')}) with a Vagrantfile, cloud-init user data and a workflow; overwrites nothing`,
    'mother init wordpress blog',
  ).action(async (given: string, folder: string | undefined, options: JsonOption) => {
    const kind = KINDS.find((each) => each === given.toLowerCase())
    if (!kind) throw new CliError(`there is no kind "${given}"; choose one of ${KINDS.join(', ')}`, EXIT.usage)
    const dir = folder || '.'
    const { writeProject } = await import('../init/write-project.ts')
    const { knownTenant } = await import('../init/known-tenant.ts')
    const known = await knownTenant(dir)
    const { created, kept } = await writeProject(kind, dir, known)
    const tenant = (created.includes('mother.yaml') && known) || null
    print(options, { kind, dir, tenant, created, kept }, () =>
      [
        ...created.map((path) => `created  ${path}`),
        ...kept.map((path) => `kept     ${path}`),
        ...(kept.length ? ['', 'To see what the kept files would have held, run this in an empty folder.'] : []),
        '',
        ...(tenant ? [`Commands in this project act on tenant ${tenant}; mother.yaml says so.`] : []),
        `Next${folder ? `, in ${folder}` : ''}, put your domains in pillar/production.sls and your email address in pillar/common.sls. Then:`,
        '  mother token create --category production  # the line that enrols a server',
        '  mother ship --env production               # show the plan, ask, and apply it',
        'DEPLOYING.md has more, such as trying the site in Vagrant first.',
      ].join('\n'),
    )
  })
}
