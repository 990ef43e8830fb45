import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { devNull } from "node:os";
import { join } from "node:path";
import { before, test } from "node:test";
import { promisify } from "node:util";

import { bundle, readTemplate, root, scratch } from "./bundle.js";

const out = join(scratch, "cdk.out");
const read = (name) => JSON.parse(readFileSync(join(out, name), "utf8"));

function resource(type) {
  return Object.entries(read("Webhooks.template.json").Resources).find(([, it]) => it.Type === type);
}

/** The file that `cdk deploy` would upload under that key. */
function uploaded(key) {
  const files = Object.values(read("Webhooks.assets.json").files);
  const { source } = files.find((file) => Object.values(file.destinations)[0].objectKey === key);
  assert.equal(source.packaging, "file");
  return join(out, source.path);
}

before(async () => {
  // The CLI asks STS whose credentials it has, and carries on when it is refused.
  const aws = createServer((_, response) => response.writeHead(403).end()).listen(0, "127.0.0.1");
  await once(aws, "listening");
  const env = {
    PATH: process.env.PATH,
    HOME: scratch,
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
    AWS_REGION: "us-east-1",
    AWS_ENDPOINT_URL: `http://127.0.0.1:${aws.address().port}`,
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    CDK_DISABLE_CLI_TELEMETRY: "true",
    // Without it, the CLI asks npm for its latest version when it runs at a terminal.
    CDK_DISABLE_VERSION_CHECK: "true",
  };
  const synth = ["synth", "--quiet", "--no-notices", "--no-lookups", "--app", "node example/app.js"];
  const cwd = join(root, "infra/cdk");
  try {
    await promisify(execFile)("node_modules/.bin/cdk", [...synth, "-o", out, "-c", `bundle=${bundle}`], {
      cwd,
      env,
    });
  } finally {
    aws.close();
  }
});

test("the nested stack is the bundle's template, and its keys lead to the bundle's zips", () => {
  const [, { Properties: nested }] = resource("AWS::CloudFormation::Stack");
  const [key] = /[0-9a-f]{64}\.yaml/.exec(JSON.stringify(nested.TemplateURL));
  const [deployed, expected] = [readTemplate(uploaded(key)), readTemplate()];

  const functions = Object.keys(expected.Resources).filter((name) => name.endsWith("Function"));
  assert.equal(functions.length, 5);
  for (const name of functions) {
    const [asset, original] = [deployed, expected].map((it) => it.Resources[name].Properties.CodeUri);
    assert.deepEqual(readFileSync(uploaded(asset.Key)), readFileSync(join(bundle, original.Key)));
    original.Key = asset.Key;
  }
  assert.deepEqual(deployed, expected);

  const [bus] = resource("AWS::Events::EventBus");
  assert.deepEqual(nested.Parameters, {
    CodeBucket: { "Fn::Sub": "cdk-hnb659fds-assets-${AWS::AccountId}-${AWS::Region}" },
    Retention: "90d",
    IngestEventBus: { Ref: bus },
    IngestEventPattern: '{"source":["shop"]}',
  });
});

test("a publisher may send to the ingest queue, and nothing else", () => {
  const [nested] = resource("AWS::CloudFormation::Stack");
  const [, policy] = resource("AWS::IAM::Policy");
  const queue = { "Fn::GetAtt": [nested, "Outputs.IngestQueueArn"] };
  assert.deepEqual(policy.Properties.PolicyDocument.Statement, [
    { Effect: "Allow", Action: "sqs:SendMessage", Resource: queue },
  ]);
});
