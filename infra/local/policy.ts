import { minionPolicy, type PolicyDocument } from '../../shared/platform/iot-policy.ts'

const SCOPE = { partition: 'aws', region: 'local', account: '000000000000' }
const RESOURCE_TYPES = {
  'iot:Connect': 'client',
  'iot:Subscribe': 'topicfilter',
  'iot:Receive': 'topic',
  'iot:Publish': 'topic',
}

/** `thing` is what the registry has the certificate attached to, never what the client says. */
type Allows = (thing: string | undefined, action: keyof typeof RESOURCE_TYPES, name: string) => boolean

/** Evaluates the policy that the CDK deploys. A document that says more than this understands stops the start. */
export function policyEvaluator(policy: PolicyDocument = minionPolicy(SCOPE)): Allows {
  for (const { Effect, Action, Resource, Condition = {}, ...rest } of policy.Statement) {
    const understood =
      Effect === 'Allow' &&
      Object.hasOwn(RESOURCE_TYPES, Action) &&
      !/[*?]/.test(Resource) &&
      Object.keys(Condition).every((operator) => operator === 'Bool') &&
      Object.keys(rest).length === 0
    if (!understood) throw new Error(`the embedded broker cannot evaluate the policy's statement on ${Action}`)
  }

  // Every other piece is a variable's name.
  const statements = policy.Statement.map((each) => ({ ...each, template: each.Resource.split(/\$\{(.*?)\}/) }))

  return (thing, action, name) => {
    const variables: Record<string, string | undefined> = {
      'iot:Connection.Thing.ThingName': thing,
      'iot:Connection.Thing.IsAttached': `${thing !== undefined}`,
    }
    const arn = `arn:${SCOPE.partition}:iot:${SCOPE.region}:${SCOPE.account}:${RESOURCE_TYPES[action]}/${name}`
    return statements.some(({ Action, template, Condition }) => {
      if (Action !== action) return false
      // A variable with no value matches nothing.
      const pieces = template.map((piece, at) => (at % 2 ? variables[piece] : piece))
      return (
        !pieces.includes(undefined) &&
        pieces.join('') === arn &&
        Object.entries(Condition?.Bool ?? {}).every(([variable, value]) => variables[variable] === value)
      )
    })
  }
}
