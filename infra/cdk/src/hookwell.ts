import { CfnStack, Stack } from "aws-cdk-lib";
import { Grant, type IGrantable } from "aws-cdk-lib/aws-iam";
import { Construct } from "constructs";

import { bundleAssets } from "./assets.js";
import { type HookwellParameters, render } from "./parameters.js";

export interface HookwellProps extends HookwellParameters {
  /** The folder of a release bundle. */
  readonly bundle: string;
}

/** A release bundle's template, as a nested stack. */
export class Hookwell extends Construct {
  readonly #stack: CfnStack;

  constructor(scope: Construct, id: string, { bundle, ...parameters }: HookwellProps) {
    super(scope, id);
    const template = bundleAssets(this, bundle);
    this.#stack = new CfnStack(this, "Resource", {
      templateUrl: template.httpUrl,
      parameters: { ...render(Stack.of(this), parameters), CodeBucket: template.s3BucketName },
    });
  }

  /** Lets a role, or a function or task that has one, publish for any tenant through the ingest queue. */
  grantPublish(grantee: IGrantable): Grant {
    const grant = Grant.addToPrincipal({
      grantee,
      actions: ["sqs:SendMessage"],
      resourceArns: [this.ingestQueueArn],
    });
    // A service or an account would need the queue's policy, which is the template's.
    grant.assertSuccess();
    return grant;
  }

  /** The API and the portal. */
  get apiUrl(): string {
    return this.#output("ApiUrl");
  }

  /** The live stream. */
  get streamUrl(): string {
    return this.#output("StreamUrl");
  }

  /** Where to send events. See `grantPublish`. */
  get ingestQueueUrl(): string {
    return this.#output("IngestQueueUrl");
  }

  get ingestQueueArn(): string {
    return this.#output("IngestQueueArn");
  }

  /** The URL of the queue of messages that could not be published. */
  get ingestRejectedQueue(): string {
    return this.#output("IngestRejectedQueue");
  }

  /** The ARN of the secret that holds the admin key. */
  get adminKeySecret(): string {
    return this.#output("AdminKeySecret");
  }

  get tableName(): string {
    return this.#output("TableName");
  }

  get keyArn(): string {
    return this.#output("KeyArn");
  }

  /** The name of the functions' log group. */
  get logGroup(): string {
    return this.#output("LogGroup");
  }

  /** Not with `accessLogs: "none"`. */
  get accessLogGroup(): string {
    return this.#output("AccessLogGroup");
  }

  /** The URL of the queue of notes on what fan-out gave up on. */
  get fanoutFailuresQueue(): string {
    return this.#output("FanoutFailuresQueue");
  }

  /** Where DNS must point. Only with `domainName`. */
  get domainTarget(): string {
    return this.#output("DomainTarget");
  }

  /** Where DNS must point. Only with `streamDomainName`. */
  get streamDomainTarget(): string {
    return this.#output("StreamDomainTarget");
  }

  #output(name: string): string {
    return this.#stack.getAtt(`Outputs.${name}`).toString();
  }
}
