import { X509Certificate } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { createSecureContext, type SecureContext, type TlsOptions } from 'node:tls'
import { messageOf } from '../../shared/errors.ts'
import type { Log } from '../../shared/platform/ports.ts'

export interface CertificateFiles {
  cert: string
  key: string
}

const REREAD_MS = 60_000

/**
 * Serves the user's certificate to those who ask for `host`. Any other name or address gets the local CA's, so this
 * machine's own commands need no DNS. The files are read again as they age, so a renewal needs no restart.
 */
export function ownCertificate(
  host: string,
  files: CertificateFiles,
  now: () => number,
  log: Log,
): TlsOptions['SNICallback'] {
  function read(): SecureContext {
    try {
      const cert = readFileSync(files.cert)
      const leaf = new X509Certificate(cert)
      if (!leaf.checkHost(host)) throw new Error(`it is not for ${host}`)
      if (Date.parse(leaf.validTo) < now()) throw new Error(`it expired on ${leaf.validTo}`)
      return createSecureContext({ cert, key: readFileSync(files.key) })
    } catch (error) {
      const remedy = "give --tls-cert the PEM chain for --public-url's host name, and --tls-key its key"
      throw new Error(
        `cannot serve the certificate ${files.cert} with the key ${files.key} (${messageOf(error)}); ${remedy}`,
      )
    }
  }
  let context = read()
  let readAt = now()

  return (name, done) => {
    if (name.toLowerCase() !== host) return done(null)
    if (now() - readAt > REREAD_MS) {
      readAt = now()
      try {
        context = read()
      } catch (error) {
        log.warn('kept the certificate that was read before', { error: messageOf(error) })
      }
    }
    done(null, context)
  }
}
