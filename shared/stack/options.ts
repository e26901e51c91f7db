import * as z from 'zod'
import { MotherError, quoted } from '../errors.ts'

const LOG_DAYS = [
  1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653,
]

const text = (pattern: RegExp) => z.string().regex(pattern)
const whole = (max: number) =>
  z.union([z.number(), text(/^\d+$/).transform(Number)]).pipe(z.number().int().min(1).max(max))

/** `-c NAME=VALUE` for the CDK, `--name VALUE` for `mother deploy`. A description ends the phrase "must be". */
const FIELDS = {
  domain: z
    .string()
    .toLowerCase()
    .regex(/^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]+$/)
    .describe('a host name, such as salt.example.com'),
  certificate: text(/^arn:[\w-]+:acm:[\w-]+:\d{12}:certificate\/[\w-]+$/).describe("an ACM certificate's ARN"),
  zone: text(/^Z[A-Z0-9]{1,31}$/).describe("a Route 53 hosted zone's id"),
  kmsKey: text(/^arn:[\w-]+:kms:[\w-]+:\d{12}:key\/[\w-]+$/).describe("a KMS key's ARN, not an alias"),
  openSignUp: z.union([z.boolean(), z.stringbool()]).describe('true or false'),
  historyDays: whole(3650).describe('a number of days from 1 to 3650'),
  logDays: whole(3653)
    .refine((days) => LOG_DAYS.includes(days))
    .describe(`one of ${LOG_DAYS.join(', ')}`),
  alarmEmail: z.email().describe('an email address'),
  mailFrom: z.email().describe('one address, such as mother@example.com'),
  advisories: text(/^(off|https:\/\/[^\s@?#]+)$/).describe('off, or the https URL of an OSV export'),
  requestsPerSecond: whole(1_000_000).describe('a number from 1 to 1000000'),
  lambdaConcurrency: whole(1_000_000).describe('a number from 1 to 1000000'),
  existingTable: text(/^[\w.-]{3,255}$/).describe("a DynamoDB table's name"),
  existingBucket: text(/^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/).describe("an S3 bucket's name"),
}

export type OptionName = keyof typeof FIELDS
export type Options = { [Name in OptionName]?: z.output<(typeof FIELDS)[Name]> }

export const OPTION_NAMES = Object.keys(FIELDS) as OptionName[]

const refusal = (message: string) => new MotherError(400, 'bad_option', message)

/** `spell` gives an option's name as its user typed it. */
export function readOptions(
  read: (name: OptionName) => unknown,
  spell: (name: OptionName) => string = String,
): Options {
  const options: Record<string, unknown> = {}
  for (const name of OPTION_NAMES) {
    const value = read(name)
    if (value === undefined) continue
    const parsed = FIELDS[name].safeParse(value)
    if (!parsed.success) {
      throw refusal(`${spell(name)} must be ${FIELDS[name].description}, not ${quoted(String(value))}`)
    }
    options[name] = parsed.data
  }
  for (const [name, needed] of [
    ['domain', 'certificate'],
    ['certificate', 'domain'],
    ['zone', 'domain'],
  ] as const) {
    if (options[name] && !options[needed]) {
      throw refusal(`${spell(name)} needs ${spell(needed)} too: ${FIELDS[needed].description}`)
    }
  }
  return options
}

export function stackName(name: unknown): string {
  if (typeof name === 'string' && /^[A-Za-z][A-Za-z0-9-]{0,63}$/.test(name)) return name
  throw refusal(`a stack's name is a letter, then up to 63 letters, digits or hyphens, not ${quoted(String(name))}`)
}
