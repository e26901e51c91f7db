import type { MailMessage } from './ports.ts'

/** The headers that both adapters add: one that keeps automatic replies away (RFC 3834), and those of RFC 8058. */
export function headersOf({ unsubscribeUrl }: MailMessage): Record<string, string> {
  return {
    'Auto-Submitted': 'auto-generated',
    ...(unsubscribeUrl && {
      'List-Unsubscribe': `<${unsubscribeUrl}>`,
      'List-Unsubscribe-Post': 'List-Unsubscribe=One-Click',
    }),
  }
}

export const namedSender = (address: string): string => `Mother <${address}>`
