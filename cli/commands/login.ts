import { type Command, Option } from 'commander'
import { command } from '../command.ts'

export function register(program: Command): void {
  command(
    program,
    'login [url]',
    'Log in to a service: a member through the browser, others with a key that is asked for, or read from MOTHER_KEY or standard input',
    'mother login https://mother.example.com',
    'mother login --tenant acme',
    'mother login --oidc --tenant acme',
    'mother login --aws',
  )
    .option('--key <key>', 'the key, where a command line is safe to put it on')
    .addOption(
      new Option('--browser', 'go through the browser, whatever key is at hand').conflicts(['key', 'oidc', 'aws']),
    )
    .option('--ca <file>', 'trust the CA in this file')
    .addOption(
      new Option(
        '--ca-sha256 <hash>',
        "trust the service's own CA, by the hash that `mother up --listen` prints",
      ).conflicts('ca'),
    )
    .option('--oidc', 'in a pipeline: exchange its ID token, from GitHub Actions or MOTHER_ID_TOKEN')
    .option('--tenant <name>', 'the tenant to switch to, or with --oidc, the one to ask')
    .option('--audience <text>', "with --oidc: the audience to ask GitHub for (default: the service's URL)")
    .option('--rule <name>', 'with --oidc: the rule, where several match')
    .option('--aws', 'fetch the URL and the operator key with your AWS credentials')
    .option('--stack <name>', 'with --aws: the stack (default: Mother)')
    .option('--region <name>', 'with --aws: its region')
    .option('--profile <name>', 'with --aws: the AWS profile')
    .action(async (url, options) => (await import('../login.ts')).login(url, options))
}
