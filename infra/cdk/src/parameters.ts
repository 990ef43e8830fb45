import { Fn, type Stack, Tokenization } from "aws-cdk-lib";

/** The template's parameters. docs/deploying.md has their defaults and limits. */
export interface HookwellParameters {
  /** How long events and finished deliveries are kept, such as `30d`. */
  readonly retention?: string;
  /** Private ranges that every tenant's webhooks may reach. */
  readonly allowNets?: string[];
  readonly allowOwnAccount?: boolean;
  readonly defaultProfile?: string;
  readonly publicCatalog?: boolean;

  /** Where an EventBridge event names its tenant, such as `/detail/tenant`. */
  readonly ingestTenantPointer?: string;
  /** A bus's name or ARN. Needs `ingestEventPattern`. */
  readonly ingestEventBus?: string;
  /** In EventBridge's own spelling: `detail-type`, not `detailType`. */
  readonly ingestEventPattern?: Record<string, unknown>;
  readonly ingestTopicArn?: string;

  readonly portalName?: string;
  /** A `data:` URL. */
  readonly portalLogo?: string;
  readonly portalColor?: string;
  readonly portalFrameOrigins?: string[];

  readonly firstAttemptConcurrency?: number;
  readonly retryConcurrency?: number;
  readonly streamConcurrency?: number;
  readonly ingestConcurrency?: number;
  readonly fanoutConcurrency?: number;
  readonly fanoutWindowSeconds?: number;
  /** In megabytes. */
  readonly deliveryMemory?: number;

  readonly apiReservedConcurrency?: number;
  readonly ingestReservedConcurrency?: number;
  readonly fanoutReservedConcurrency?: number;
  readonly deliveryReservedConcurrency?: number;
  readonly streamReservedConcurrency?: number;

  readonly apiRateLimit?: number;
  readonly apiBurstLimit?: number;
  readonly streamRateLimit?: number;
  readonly streamBurstLimit?: number;

  /** A managed policy's ARN. The CDK's own `PermissionsBoundary` does not reach into the template. */
  readonly permissionsBoundary?: string;
  readonly deletionProtection?: boolean;
  readonly keyRotation?: boolean;
  readonly accessLogs?: "none" | "http" | "all";
  readonly tracing?: boolean;

  readonly alarmTopicArn?: string;
  readonly createDashboard?: boolean;
  readonly logRetentionDays?: 1 | 3 | 7 | 14 | 30 | 60 | 90 | 180 | 365;

  /** Needs `certificateArn`. */
  readonly domainName?: string;
  /** Needs `certificateArn`. */
  readonly streamDomainName?: string;
  readonly certificateArn?: string;
  readonly disableExecuteApiEndpoint?: boolean;
  readonly publicUrl?: string;

  /** Needs `securityGroupIds`. */
  readonly subnetIds?: string[];
  readonly securityGroupIds?: string[];

  /** Never change it on a stack that is in use: a table opens only with its first key. */
  readonly kmsKeyArn?: string;
  readonly existingTableName?: string;
  readonly existingTableStreamArn?: string;
}

type Value = NonNullable<HookwellParameters[keyof HookwellParameters]>;

/** As CloudFormation takes them. What is left out gets the template's default. */
export function render(stack: Stack, parameters: HookwellParameters): Record<string, string> {
  const rendered: Record<string, string> = {};
  for (const [name, value] of Object.entries(parameters) as [string, Value | undefined][]) {
    if (value !== undefined) rendered[name.charAt(0).toUpperCase() + name.slice(1)] = text(stack, value);
  }
  return rendered;
}

/** Any value may hold tokens, which `String` and `JSON.stringify` would spoil. */
function text(stack: Stack, value: Value): string {
  if (Array.isArray(value)) return value.length === 0 ? "" : Fn.join(",", value);
  if (typeof value === "object") return stack.toJsonString(value);
  return typeof value === "number" ? Tokenization.stringifyNumber(value) : String(value);
}
