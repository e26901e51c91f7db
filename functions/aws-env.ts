/** What the stack tells its functions. The construct writes these names and `aws-deps.ts` reads them. */
export type Variable =
  | 'MOTHER_ASSETS'
  | 'MOTHER_TABLE'
  | 'MOTHER_BUCKET'
  | 'MOTHER_QUEUE'
  | 'MOTHER_IOT_ENDPOINT'
  | 'MOTHER_IOT_ARN'
  | 'MOTHER_IOT_POLICY'
  | 'MOTHER_THING_PREFIX'
  | 'MOTHER_RENDER_FUNCTION'
  | 'MOTHER_OPERATOR_SECRET'
  | 'MOTHER_PUBLIC_URL'
  | 'MOTHER_OPEN_SIGN_UP'
  | 'MOTHER_HISTORY_DAYS'
  | 'MOTHER_SWEEP_SECONDS'
  | 'MOTHER_ADVISORIES'
  | 'MOTHER_WORKERS'
  | 'MOTHER_MAIL_FROM'
  | 'MOTHER_MAIL_SET'

export function optional(name: Variable): string | undefined {
  return process.env[name] || undefined
}

export function required(name: Variable): string {
  const value = optional(name)
  if (!value) throw new Error(`${name} is not set for this function; deploy the stack again`)
  return value
}
