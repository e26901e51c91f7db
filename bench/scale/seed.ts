import { createPrivateKey } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { openDataFolder } from '../../infra/local/data-folder.ts'
import { Records } from '../../infra/local/records.ts'
import { SqliteStore } from '../../infra/local/table.ts'
import { watchKey } from '../../shared/alerts/watch.ts'
import { chunks } from '../../shared/batches.ts'
import { randomId, sha256 } from '../../shared/hash.ts'
import { grainsKey } from '../../shared/minions/grains.ts'
import { type Minion, minionKey, seenKey } from '../../shared/minions/minion.ts'
import { thingKey } from '../../shared/minions/things.ts'
import { thingName } from '../../shared/platform/layout.ts'
import { Table } from '../../shared/platform/table.ts'
import { counterKey } from '../../shared/tenants/quotas.ts'
import { type Fleet, grainsOf } from './fleet.ts'
import { certificateFor } from './key.ts'

/**
 * Fills each tenant up to `each` minions while the service is stopped, by copying what enrolment stored for its first.
 * Each gets its own key, certificate and grains. Enrolling 20,000 would take longer than all that is measured.
 */
export async function seed(dataDir: string, fleets: Fleet[], each: number): Promise<void> {
  const folder = await openDataFolder(dataDir)
  const table = new Table(await SqliteStore.open(folder.database))
  const { ca, caKey } = JSON.parse(readFileSync(join(dataDir, 'secrets', 'authority.json'), 'utf8'))
  const signRequest = certificateFor(ca, createPrivateKey(caKey))
  const certificates = await Records.open(folder.database, 'certificates')

  for (const fleet of fleets) {
    const { tenant } = fleet
    const [first, grains, watch, seen] = await table.getMany(
      [minionKey, grainsKey, watchKey, seenKey].map((key) => key(tenant, 'web0')),
    )
    const added = Array.from({ length: each - fleet.minions.length }, () => fleet.add())
    await table.add(counterKey(tenant, 'minions'), added.length)
    for (const batch of chunks(added, 200)) {
      const items = await Promise.all(
        batch.map(async ({ id, key }) => {
          const [publicKey, csr] = [key.publicKey.toString('base64'), key.csr.replace(/-----.*-----|\n/g, '')]
          const [thing, certificate] = [thingName('mother', tenant, randomId(16)), await signRequest(publicKey)]
          await certificates.put(certificate.id, { thing })
          const grainsHash = sha256(tenant + id).slice(0, 32)
          const own = { id, fingerprint: sha256(key.publicKey), publicKey, csr, thing, grainsHash }
          return [
            { ...(first as Minion), ...minionKey(tenant, id), ...own, brokerId: certificate.id },
            { ...grains, ...grainsKey(tenant, id), hash: grainsHash, grains: grainsOf(id) },
            { ...thingKey(tenant, thing), name: thing, minion: id, certificate },
            { ...watch, ...watchKey(tenant, id) },
            { ...seen, ...seenKey(tenant, id) },
          ]
        }),
      )
      await table.putMany(items.flat())
    }
  }
  await folder.close()
}
