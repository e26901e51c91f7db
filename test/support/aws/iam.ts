import { isDeepStrictEqual } from 'node:util'

export interface Grant {
  action: string
  resource: string
  /** The senders that a grant is limited to, or the one that a call names. */
  from?: string | string[]
}

/** The policy statements of a function's role, which must have no other source of rights. */
export function statementsOf(stack, name: string) {
  const [roleId] = stack.one('AWS::Lambda::Function', `Mother${name}`).Properties.Role['Fn::GetAtt']
  const { ManagedPolicyArns, Policies } = stack.template.Resources[roleId].Properties
  if (ManagedPolicyArns || Policies) throw new Error(`${name}'s role has policies that these tests do not read`)
  return stack
    .all('AWS::IAM::Policy')
    .filter(({ Properties }) => Properties.Roles.some(({ Ref }) => Ref === roleId))
    .flatMap(({ Properties }) => Properties.PolicyDocument.Statement)
}

/** Only Allow statements, and a condition on SES's sender, are understood; anything else is an error, not a guess. */
export function grantsOf(statements): Grant[] {
  return statements.flatMap(({ Effect, Action, Resource, ...rest }) => {
    const from = rest.Condition?.StringEquals?.['ses:FromAddress']
    if (isDeepStrictEqual(rest.Condition, { StringEquals: { 'ses:FromAddress': from } })) delete rest.Condition
    if (Effect !== 'Allow' || Object.keys(rest).length)
      throw new Error(`cannot evaluate ${Effect} ${Object.keys(rest)}`)
    return [Action]
      .flat()
      .flatMap((action) => [Resource].flat().map((resource) => ({ action, resource, ...(from && { from }) })))
  })
}

export function covers(grant: Grant, need: Grant): boolean {
  const pattern = grant.resource.replace(/[^\w*]/g, '\\$&').replaceAll('*', '.*')
  if (grant.from && !grant.from.includes(need.from)) return false
  return grant.action === need.action && new RegExp(`^${pattern}$`).test(need.resource)
}
