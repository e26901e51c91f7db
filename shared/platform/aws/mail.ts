import {
  GetAccountCommand,
  GetEmailIdentityCommand,
  SESv2Client,
  type SESv2ClientConfig,
  SendEmailCommand,
} from '@aws-sdk/client-sesv2'
import { headersOf, namedSender } from '../mail-headers.ts'
import type { Mail, MailOutcome } from '../ports.ts'
import { CLIENT_OPTIONS, ignoring } from './sdk.ts'

/** Tenants read these. SES's own messages can name the account and its roles. */
const CAUSES: Record<string, string> = {
  MessageRejected: 'it is in the sandbox, or the sender is not verified',
  MailFromDomainNotVerifiedException: 'the MAIL FROM domain is not verified',
  TooManyRequestsException: 'its rate or its daily quota is used up',
  LimitExceededException: 'its rate or its daily quota is used up',
  SendingPausedException: "the account's sending is paused",
  AccountSuspendedException: "the account's sending is suspended",
}

function reasonOf({ name }: Error): string {
  return `SES did not take it${CAUSES[name] ? `: ${CAUSES[name]}` : ''} (${name})`
}

/** SES sends as an address that is verified, or whose domain or any domain above that is. */
function identitiesOf(address: string): string[] {
  const labels = address
    .slice(address.indexOf('@') + 1)
    .toLowerCase()
    .split('.')
  return [address, ...labels.slice(0, -1).map((_, at) => labels.slice(at).join('.'))]
}

/** Bounces and complaints come later, as events of the configuration set; see `mail-events.ts`. */
export function sesMail(
  { from, configurationSet }: { from: string; configurationSet: string },
  config: SESv2ClientConfig = {},
): Mail {
  const ses = new SESv2Client({ ...CLIENT_OPTIONS, ...config })

  async function isVerified(): Promise<boolean> {
    for (const EmailIdentity of identitiesOf(from)) {
      const identity = await ses
        .send(new GetEmailIdentityCommand({ EmailIdentity }))
        .catch(ignoring('NotFoundException'))
      if (identity?.VerifiedForSendingStatus) return true
    }
    return false
  }

  return {
    send(message) {
      const command = new SendEmailCommand({
        FromEmailAddress: namedSender(from),
        Destination: { ToAddresses: [message.to] },
        ConfigurationSetName: configurationSet,
        Content: {
          Simple: {
            Subject: { Data: message.subject, Charset: 'UTF-8' },
            Body: { Text: { Data: message.text, Charset: 'UTF-8' } },
            Headers: Object.entries(headersOf(message)).map(([Name, Value]) => ({ Name, Value })),
          },
        },
      })
      return ses.send(command).then(
        (): MailOutcome => ({ status: 'sent' }),
        (error: Error) => ({ status: 'failed', error: reasonOf(error) }),
      )
    },
    async problems() {
      const { ProductionAccessEnabled, SendingEnabled, SendQuota } = await ses.send(new GetAccountCommand({}))
      const { Max24HourSend: quota = -1, SentLast24Hours: sent = 0 } = SendQuota ?? {}
      return [
        !(await isVerified()) &&
          `SES has not verified ${from} in this region; verify it, or its domain, in SES's console`,
        !ProductionAccessEnabled &&
          "SES is in the sandbox, where it mails only verified addresses; request production access for this region in SES's console",
        !SendingEnabled && "SES has paused this account's sending; see the reason in SES's console",
        quota >= 0 && sent >= quota && `SES's quota of ${quota} mails a day is used up; ask AWS to raise it`,
      ].filter((problem) => problem !== false)
    },
  }
}
