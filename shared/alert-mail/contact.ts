import { Address } from '../mail/address.ts'

/**
 * The mail addresses in a contact, which is free text and may hold none.
 *
 * @example addressesIn('Ada <Ada@example.com>, +44 20 7946 0000') // ['ada@example.com']
 */
export function addressesIn(contact: string | null | undefined): string[] {
  if (!contact?.includes('@')) return []
  const words = contact.split(/[\s,;<>()[\]"]+/).map((word) => word.replace(/^(e-?mail|mailto|mail):|^'|['.]+$/gi, ''))
  return [...new Set(words.flatMap((word) => Address.safeParse(word).data ?? []))]
}
