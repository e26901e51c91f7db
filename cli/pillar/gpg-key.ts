/** `mother pillar gpg-key`: the private keys that decrypt pillar. */
import type { Command } from 'commander'
import type { GpgKeyView } from '../../shared/pillar/schemas.ts'
import { command, type JsonOption } from '../command.ts'
import { api } from '../connection.ts'
import { CliError, EXIT } from '../errors.ts'
import { filled, filledList } from '../parsers.ts'
import { print, table, when } from '../print.ts'
import { confirm } from '../prompt.ts'

async function keyText(file: string | undefined, keydir: string | undefined): Promise<string> {
  if (keydir && file) throw new CliError('give a file or --keydir, not both', EXIT.usage)
  if (keydir) return (await import('./gpg-keydir.ts')).exportKeys(keydir)
  if (!file && process.stdin.isTTY) throw new CliError('give a file or --keydir, or pipe the key in', EXIT.usage)
  const remedy = 'export it with `gpg --armor --export-secret-keys`'
  const { readValue } = await import('./value.ts')
  const text = await readValue(undefined, file ? { file } : {}, `this key is empty; ${remedy}`)
  if (typeof text === 'string') return text
  throw new CliError(`this key is not armoured; ${remedy}`, EXIT.usage)
}

const keyTable = (keys: GpgKeyView[]): string =>
  table(
    keys,
    {
      FINGERPRINT: (key) => key.fingerprint,
      NAME: (key) => key.userIds.join(', '),
      ENVIRONMENTS: (key) => key.environments.join(', '),
      CHANGED: (key) => `${when(key.updatedAt)} by ${key.updatedBy}`,
    },
    'No gpg keys. Store one with `mother pillar gpg-key set`.',
  )

export function registerGpgKey(pillar: Command): void {
  const noun = pillar.command('gpg-key').description('Store the private keys that decrypt pillar')

  command(
    noun,
    'set [file]',
    'Store a private key, from a file or standard input. It is never shown again',
    'mother pillar gpg-key set --keydir /etc/salt/gpgkeys --env base',
    'mother pillar gpg-key set secret.asc --env staging,production',
  )
    .requiredOption('--env <names>', 'the environments whose pillar it decrypts; may be repeated', filledList)
    .option('--keydir <dir>', "take the keys from a GnuPG folder, such as a master's gpg_keydir", filled)
    .action(async (file: string | undefined, options: JsonOption & { env: string[]; keydir?: string }) => {
      const client = api()
      const body = { key: await keyText(file, options.keydir), environments: options.env }
      const stored = await client.call('PUT /v1/pillar/gpg-keys', { body })
      print(options, stored, () => keyTable(stored.keys))
    })

  command(noun, 'list', 'List the stored keys', 'mother pillar gpg-key list').action(async (options: JsonOption) => {
    const { items } = await api().call('GET /v1/pillar/gpg-keys')
    print(options, items, () => keyTable(items))
  })

  command(
    noun,
    'remove <fingerprint>',
    'Remove a key. Pillar that needs it then fails',
    'mother pillar gpg-key remove 6B1F0E5C2D9A47388C31D0F4A7E25B9C10D3E846 --env staging',
  )
    .option('--env <name>', 'only from this environment', filled)
    .option('-y, --yes', 'do not ask')
    .action(async (fingerprint: string, options: JsonOption & { env?: string; yes?: boolean }) => {
      const from = options.env ?? 'every environment'
      await confirm(`Remove the key ${fingerprint} from ${from}?`, options)
      const request = { params: { fingerprint }, query: { environment: options.env } }
      await api().call('DELETE /v1/pillar/gpg-keys/{fingerprint}', request)
      print(options, { fingerprint, deleted: true }, () => `Removed the key from ${from}.`)
    })
}
