import assert from "node:assert/strict";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { App, CfnParameter, LegacyStackSynthesizer, Stack } from "aws-cdk-lib";
import { ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { Hookwell } from "hookwell-cdk";
import ts from "typescript";

import { bundle, readTemplate, root, scratch } from "./bundle.js";

const template = readTemplate();
const camel = (name) => name[0].toLowerCase() + name.slice(1);
const newStack = (props) => new Stack(new App({ outdir: mkdtempSync(join(scratch, "out-")) }), "Test", props);

function declaredTypes() {
  const path = join(root, "infra/cdk/src/parameters.ts");
  const file = ts.createSourceFile(path, ts.sys.readFile(path), ts.ScriptTarget.Latest);
  const { members } = file.statements.find(ts.isInterfaceDeclaration);
  return Object.fromEntries(members.map((member) => [member.name.text, member.type.getText(file)]));
}

function typeFor({ Type, AllowedValues, ConstraintDescription = "" }) {
  if (AllowedValues?.join() === "true,false") return "boolean";
  if (AllowedValues) return AllowedValues.map((value) => JSON.stringify(value)).join(" | ");
  if (ConstraintDescription.includes("separated by commas")) return "string[]";
  if (ConstraintDescription.includes("JSON object")) return "Record<string, unknown>";
  return Type.toLowerCase();
}

test("the inputs are the template's parameters, with their types", () => {
  const parameters = Object.entries(template.Parameters).filter(([name]) => name !== "CodeBucket");
  const expected = parameters.map(([name, parameter]) => [camel(name), typeFor(parameter)]);
  assert.deepEqual(declaredTypes(), Object.fromEntries(expected));
});

test("the outputs are the template's", () => {
  const stack = newStack();
  const hookwell = new Hookwell(stack, "Hookwell", { bundle });
  const members = Object.entries(Object.getOwnPropertyDescriptors(Hookwell.prototype));
  const outputs = members
    .filter(([, member]) => member.get)
    .map(([name]) => [name, stack.resolve(hookwell[name])["Fn::GetAtt"][1]]);
  const expected = Object.keys(template.Outputs).map((name) => [camel(name), `Outputs.${name}`]);
  assert.deepEqual(Object.fromEntries(outputs), Object.fromEntries(expected));
});

test("each kind of value becomes text, and tokens survive", () => {
  const stack = newStack();
  const hookwell = new Hookwell(stack, "Hookwell", {
    bundle,
    retention: undefined,
    keyRotation: false,
    apiReservedConcurrency: 0,
    allowNets: ["10.1.0.0/16", "10.2.0.0/16"],
    portalFrameOrigins: [],
    deliveryMemory: new CfnParameter(stack, "Memory", { type: "Number" }).valueAsNumber,
    subnetIds: new CfnParameter(stack, "Subnets", { type: "CommaDelimitedList" }).valueAsList,
    ingestEventPattern: { account: [stack.account] },
  });
  const { CodeBucket, ...given } = stack.resolve(hookwell.node.defaultChild.parameters);
  assert.match(CodeBucket["Fn::Sub"], /^cdk-.*-assets-/);
  assert.deepEqual(given, {
    KeyRotation: "false",
    ApiReservedConcurrency: "0",
    AllowNets: "10.1.0.0/16,10.2.0.0/16",
    PortalFrameOrigins: "",
    DeliveryMemory: { Ref: "Memory" },
    SubnetIds: { "Fn::Join": [",", { Ref: "Subnets" }] },
    IngestEventPattern: { "Fn::Join": ["", ['{"account":["', { Ref: "AWS::AccountId" }, '"]}']] },
  });
});

test("what could not work is refused at synthesis", () => {
  for (const folder of [root, scratch]) {
    assert.throws(() => new Hookwell(newStack(), "Hookwell", { bundle: folder }), /not a Hookwell release/);
  }
  const legacy = newStack({ synthesizer: new LegacyStackSynthesizer() });
  assert.throws(() => new Hookwell(legacy, "Hookwell", { bundle }), /known at synthesis/);
  const hookwell = new Hookwell(newStack(), "Hookwell", { bundle });
  assert.throws(() => hookwell.grantPublish(new ServicePrincipal("sns.amazonaws.com")), /sqs:SendMessage/);
});
