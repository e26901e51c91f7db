/** The `detail` of the events that SES sends to EventBridge, as far as it is read. */
export interface SesEvent {
  mail: { destination: string[] }
  bounce?: { bounceType: 'Permanent' | 'Transient' | 'Undetermined' }
  complaint?: { complaintFeedbackType?: string }
}

export const SES_EVENT_TYPES = ['Email Bounced', 'Email Complaint Received']

/**
 * The addresses to suppress. Each mail has one, which is taken from the mail itself, as a bounce may name the address
 * that it was forwarded to. A full mailbox or an out-of-office reply is no reason, nor is a report of "not spam".
 */
export function feedbackOf({
  mail,
  bounce,
  complaint,
}: SesEvent): { address: string; reason: 'bounced' | 'complained' }[] {
  const isComplaint = complaint !== undefined && complaint.complaintFeedbackType !== 'not-spam'
  if (!isComplaint && bounce?.bounceType !== 'Permanent') return []
  return mail.destination.map((address) => ({
    address: address.toLowerCase(),
    reason: isComplaint ? 'complained' : 'bounced',
  }))
}
