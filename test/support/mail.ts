/** A mail port that keeps what it is given. Set `outcome` to have it refuse. */
export function fakeMail() {
  const mail = {
    sent: [],
    outcome: (_message) => ({ status: 'sent' }),
    to: (address: string) => mail.sent.filter(({ to }) => to === address),
    async send(message) {
      const outcome = await mail.outcome(message)
      if (outcome.status === 'sent') mail.sent.push(message)
      return outcome
    },
    problems: async () => [],
  }
  return mail
}
