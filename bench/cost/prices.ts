/**
 * US dollars, in us-east-1, at the first tier and with no free tier. Taken in December 2026 from second-hand copies of
 * AWS's price lists, or from memory where marked, so check them against AWS's own before relying on them.
 */
export const PRICES_DATED = '2026-12'

const perMillion = (dollars: number): number => dollars / 1e6

export const PRICES = {
  httpRequests: perMillion(1),
  invocations: perMillion(0.2),
  /** On arm64. From memory. */
  gbSeconds: 0.0000133334,
  readUnits: perMillion(0.125),
  writeUnits: perMillion(0.625),
  s3Gets: perMillion(0.4),
  s3Puts: perMillion(5),
  sqsRequests: perMillion(0.4),
  iotMessages: perMillion(1),
  /** A rule and its one action. */
  iotRules: perMillion(0.3),
  iotRegistryCalls: perMillion(1.25),
  iotMinutes: perMillion(0.08),
  /** 0.25, and from memory 0.20 for point-in-time recovery. */
  tableGbMonths: 0.45,
  /** A request to a webhook's receiver. Its time and bytes are priced under the other units. */
  callsOut: 0,
  /** These six from memory. */
  mails: 0.0001,
  logGb: 0.5,
  egressGb: 0.09,
  secrets: 0.4,
  alarmMetrics: 0.1,
  customMetrics: 0.3,
}

export type Unit = keyof typeof PRICES
export type Usage = Partial<Record<Unit, number>>

export const UNITS = Object.keys(PRICES) as Unit[]

export function priceOf(usage: Usage): number {
  return UNITS.reduce((dollars, unit) => dollars + (usage[unit] ?? 0) * PRICES[unit], 0)
}

export function sumOf(...terms: [times: number, usage: Usage][]): Usage {
  return Object.fromEntries(
    UNITS.map((unit) => [unit, terms.reduce((sum, [times, usage]) => sum + times * (usage[unit] ?? 0), 0)]),
  )
}
