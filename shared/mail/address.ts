import * as z from 'zod'
import { sha256 } from '../hash.ts'

const REMEDY = 'give one mail address in ASCII, such as ada@example.com'

/** One mail address. It is kept in lower case, so that two spellings are one person. */
export const Address = z
  .string()
  .trim()
  .toLowerCase()
  .max(254, { abort: true, error: REMEDY })
  .regex(/^[a-z0-9_'+=-]+(\.[a-z0-9_'+=-]+)*@([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z][a-z0-9-]*[a-z0-9]$/i, REMEDY)
  .meta({ example: 'ada@example.com' })

/** Stands for an address in the keys that all tenants share, which outlast a tenant. */
export const addressId = (address: string): string => sha256(address).slice(0, 32)
