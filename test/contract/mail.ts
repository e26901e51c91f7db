import { describe, expect, it, onTestFinished } from 'vitest'

const to = 'ada@example.com'

export function mailContract(side) {
  describe('mail', () => {
    it('delivers the text whole, to that address alone', async () => {
      const text = `Grüße, 世界\n.\nA line that starts with a dot follows.\n.hidden\n${'long '.repeat(400)}end\n`

      expect(await side.mail.send({ to, subject: '[acme] A subject', text })).toEqual({ status: 'sent' })

      const sent = side.mailed().at(-1)
      expect(sent).toMatchObject({ from: 'mother@mail.example.com', to: [to], subject: '[acme] A subject', text })
      expect(sent.headers['Auto-Submitted']).toBe('auto-generated')
      expect(Object.keys(sent.headers)).not.toContain('List-Unsubscribe')
    })

    it("offers one-click unsubscribing in RFC 8058's form, with a long link unbroken", async () => {
      const unsubscribeUrl = `https://mother.example.com/mail/unsubscribe?code=${'a1_-'.repeat(120)}.b2`

      await side.mail.send({ to, subject: 'A subject', text: 'Hello\n', unsubscribeUrl })

      expect(side.mailed().at(-1).headers).toMatchObject({
        'List-Unsubscribe': `<${unsubscribeUrl}>`,
        'List-Unsubscribe-Post': 'List-Unsubscribe=One-Click',
      })
    })

    it('says that a refused mail has failed, and why', async () => {
      const before = side.mailed().length
      side.refuseMail(true)
      onTestFinished(() => void side.refuseMail(false))

      const outcome = await side.mail.send({ to, subject: 'A subject', text: 'Hello\n' })

      expect(outcome).toEqual({ status: 'failed', error: expect.stringMatching(/451 4\.3\.0|sandbox/) })
      expect(side.mailed()).toHaveLength(before)
    })

    it('finds no problem in a service that works, and sends nothing to find out', async () => {
      const before = side.mailed().length

      expect(await side.mail.problems()).toEqual([])

      expect(side.mailed()).toHaveLength(before)
    })
  })
}
