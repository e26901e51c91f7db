import type { Command } from 'commander'
import { command } from '../command.ts'
import { list } from '../parsers.ts'
import { note, print } from '../print.ts'
import { profileFor } from '../profile.ts'
import { confirm } from '../prompt.ts'

export function register(program: Command): void {
  command(
    program,
    'deploy',
    'Deploy or upgrade Mother in your AWS account, then log in; options stay as they were last deployed',
    'mother deploy --region eu-west-1 --alarm-email ops@example.com',
    'mother deploy --dry-run --history-days 90 --unset alarm-email',
  )
    .option('--stack <name>', 'the CloudFormation stack (default: Mother)')
    .option('--region <name>', "its region (default: your AWS profile's)")
    .option('--profile <name>', 'the AWS profile')
    .option('--domain <name>', 'serve on this host name')
    .option('--certificate <arn>', "the domain's ACM certificate")
    .option('--zone <id>', "the Route 53 zone to put the domain's record in")
    .option('--kms-key <arn>', 'encrypt the data with this key')
    .option('--open-sign-up', 'let anyone create a tenant')
    .option('--history-days <n>', 'keep jobs this long (default: 30)')
    .option('--log-days <n>', 'keep logs this long (default: 30)')
    .option('--alarm-email <address>', 'send alarms here')
    .option('--mail-from <address>', 'mail alerts and invitations from this address, which SES has verified')
    .option('--advisories <url>', "an OSV export other than OSV's own, or off")
    .option('--requests-per-second <n>', 'throttle the API at this rate (default: 2000)')
    .option('--lambda-concurrency <n>', "count on this many Lambda instances (default: the account's quota)")
    .option('--existing-table <name>', 'use a restored or retained table')
    .option('--existing-bucket <name>', 'use a retained bucket')
    .option('--unset <options>', 'put these options back to their defaults', list)
    .option('--dry-run', 'show what would change, and change nothing')
    .option('-y, --yes', 'ask nothing')
    .action(async (options) => {
      const { deploy } = await import('../aws/deploy.ts')
      const { login, domainTarget, ...deployed } = await deploy({
        ...options,
        options,
        confirm: (question) => confirm(question, options),
      })
      if (!login) return print(options, deployed, () => 'Nothing was changed.')

      // Not tried first: a new domain may not resolve yet, and the key came from the stack itself.
      const { saveProfile } = await import('../save-profile.ts')
      saveProfile({ ...profileFor(login.url), operatorKey: login.key })
      if (domainTarget) note(`Point ${deployed.options.domain} at ${domainTarget} with a CNAME record.`)
      print(
        options,
        { ...deployed, url: login.url, domainTarget },
        () =>
          `Mother is at ${login.url}, and you are its operator. Next: mother doctor, then mother tenant create NAME`,
      )
    })
}
