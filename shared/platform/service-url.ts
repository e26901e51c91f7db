import type { Deps } from '../deps.ts'

/** The URL for a link in a message. A request's own `Host` would not do, as its sender chooses that. */
export function serviceUrl({ settings }: Deps): string {
  const url = settings.publicUrl ?? settings.ownUrl
  if (!url) throw new Error('the service does not know its own URL')
  return url.replace(/\/$/, '')
}
