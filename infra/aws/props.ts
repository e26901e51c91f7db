import type { ICertificate } from 'aws-cdk-lib/aws-certificatemanager'
import type { IKey } from 'aws-cdk-lib/aws-kms'
import type { RetentionDays } from 'aws-cdk-lib/aws-logs'
import type { IHostedZone } from 'aws-cdk-lib/aws-route53'

export interface MotherDomain {
  /** Such as `salt.example.com`. */
  readonly name: string
  /** For that name, in the stack's region. */
  readonly certificate: ICertificate
  /** @default - you point the name at the `DomainTarget` output yourself */
  readonly zone?: IHostedZone | undefined
}

export interface MotherProps {
  /**
   * Minions keep the URL that they enrolled with, and only a name of your own can outlive the stack.
   *
   * @default - API Gateway's own address
   */
  readonly domain?: MotherDomain | undefined
  /**
   * Encrypts the table, the bucket, the queues and the operator key.
   *
   * @default - keys that AWS holds
   */
  readonly encryptionKey?: IKey | undefined
  /**
   * Whether anyone who can reach the URL may create a tenant.
   *
   * @default false
   */
  readonly openSignUp?: boolean | undefined
  /**
   * How long jobs and their returns are kept.
   *
   * @default 30
   */
  readonly historyDays?: number | undefined
  /** @default RetentionDays.ONE_MONTH */
  readonly logRetention?: RetentionDays | undefined
  /** @default - alarms go to a topic with no subscriber */
  readonly alarmEmail?: string | undefined
  /**
   * Alerts and invitations are mailed from this address, which SES must have verified in the stack's region.
   *
   * @default - no mail is sent
   */
  readonly mailFrom?: string | undefined
  /**
   * The URL of an OSV export, or `false` to fetch none.
   *
   * @default - OSV's own
   */
  readonly advisories?: string | false | undefined
  /**
   * The API answers 429 past this rate. It cannot exceed the account's quota.
   *
   * @default 2000
   */
  readonly requestsPerSecond?: number | undefined
  /**
   * How many Lambda instances Mother may count on in this account and region. The worker takes a quarter at most.
   *
   * @default 10, as in a new account
   */
  readonly lambdaConcurrency?: number | undefined
  /**
   * The name of a table that was restored, or retained from an earlier stack.
   *
   * @default - a new table
   */
  readonly existingTable?: string | undefined
  /**
   * The name of a bucket that was retained from an earlier stack.
   *
   * @default - a new bucket
   */
  readonly existingBucket?: string | undefined
}
