// Choosing a kind of receiver, its credentials and its templates.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  confirm,
  eventually,
  follow,
  heading,
  listen,
  press,
  shows,
  startBrowser,
  startServer,
} from "./harness.js";

/** An STS whose roles all ask for the external id in their name. */
const sts = await listen(async (request, response) => {
  const form = new URLSearchParams((await request.toArray()).join(""));
  const action = form.get("Action");
  const result =
    action === "GetCallerIdentity"
      ? "<Arn>arn:aws:iam::999999999999:user/test</Arn><Account>999999999999</Account>"
      : form.get("RoleArn").endsWith(form.get("ExternalId")) &&
        "<Credentials><AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey><SessionToken>c</SessionToken></Credentials>";
  if (!result)
    return response
      .writeHead(403)
      .end("<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>");
  response.end(`<${action}Response><${action}Result>${result}</${action}Result></${action}Response>`);
});
const { api, newTenant } = await startServer(["--aws-destinations"], {
  AWS_ENDPOINT_URL: sts,
  AWS_REGION: "us-east-1",
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "test",
  AWS_EC2_METADATA_DISABLED: "true",
});
const plain = await startServer();
const open = await startBrowser();
await api("PUT", "events/catalog/invoice.paid", '{"example": {"total": 2.50, "note": "<b>hi</b>"}}');

const box = (page, label) => page.getByRole("dialog").getByLabel(label, { exact: true });
const unfold = (page, name) => page.getByRole("dialog").getByText(name, { exact: true }).click();
const stored = async (tenant) => (await tenant.call("GET", "webhooks")).items[0];
const visibleLabels = (page) => page.locator("dialog :is(label, summary):visible").allTextContents();

async function adding(kind, server = { newTenant }) {
  const tenant = await server.newTenant();
  const page = await open(await tenant.link());
  await press(page, "Add webhook");
  await box(page, "Send to").selectOption(kind);
  return { tenant, page };
}

test("each kind of receiver shows only its own fields", async () => {
  const { page } = await adding("Your own endpoint");
  const common = ["Name", "All events", "Selected events"];
  for (const [kind, expected] of [
    ["Slack", ["Slack webhook URL", ...common, "Active", "Body templates"]],
    ["Amazon SNS", ["Topic ARN", "Role ARN", ...common, "Signing secret", "Active", "Body templates"]],
    [
      "Your own endpoint",
      ["Endpoint URL", ...common, "Signing secret", "Active", "Body templates", "OAuth2", "Certificates"],
    ],
  ]) {
    await box(page, "Send to").selectOption(kind);
    assert.deepEqual(await visibleLabels(page), ["Send to", ...expected, "Advanced"]);
  }
  const withoutAws = (await adding("Slack", plain)).page;
  assert.doesNotMatch(await box(withoutAws, "Send to").textContent(), /Amazon/);
});

test("a Slack webhook is added with a previewed template, and its URL is never shown again", async () => {
  const { tenant, page } = await adding("Slack");
  await box(page, "Slack webhook URL").fill(`${tenant.url}/services/top-secret`);
  await unfold(page, "Body templates");
  await press(page, "Add template");
  await box(page, "Template").fill('{"text": "{data.totl} {totl}"}');
  await press(page, "Preview");
  await shows(page, "{totl} cannot be used here");
  await box(page, "Template").fill('{"text": "Paid {data.total} {data.note}", "n": 1.10}');
  await press(page, "Preview");
  await shows(page, '"Paid 2.50 &lt;b&gt;hi&lt;/b&gt;"');
  await confirm(page, "Add webhook");
  await heading(page, `${tenant.url}/****`);
  assert.doesNotMatch(await page.content(), /top-secret/);

  await press(page, "Edit");
  assert.match(await box(page, "Template").inputValue(), /"n": 1\.10/);
  await box(page, "Name").fill("Sales");
  await confirm(page, "Save");
  assert.equal(page.changes.at(-1), 'PATCH {"name":"Sales"}');
  await tenant.publish("invoice.paid", '{"total": 7}');
  const { path, body } = await eventually(() => tenant.received[0]);
  assert.deepEqual([path, `${body}`], ["/services/top-secret", '{"text":"Paid 7 ","n":1.10}']);
});

test("a queue is added with the policies that the form gives", async () => {
  const { tenant, page } = await adding("Amazon SQS");
  const target = "arn:aws:sqs:us-east-1:111122223333:orders";
  await box(page, "Queue ARN").fill(target);
  await press(page, "Show the IAM policies");
  const [{ Condition }] = JSON.parse(await page.locator("dialog pre").textContent()).Statement;
  await press(page, "Permissions");
  await shows(page, "sqs:SendMessage");
  await box(page, "Role ARN").fill("arn:aws:iam::111122223333:role/wrong");
  await press(page.getByRole("dialog"), "Add webhook");
  await shows(page, "it cannot be assumed");
  const roleArn = `arn:aws:iam::111122223333:role/${Condition.StringEquals["sts:ExternalId"]}`;
  await box(page, "Role ARN").fill(roleArn);
  await confirm(page, "Add webhook");
  await press(page, "Done");
  await heading(page, target);
  assert.deepEqual((await stored(tenant)).aws, { target, roleArn });
});

test("OAuth2, statuses, channels and notes are saved, and a change of kind drops what does not fit", async () => {
  const { tenant, page } = await adding("Your own endpoint");
  await unfold(page, "OAuth2");
  await unfold(page, "Advanced");
  await press(page, "Add note");
  for (const [label, value] of Object.entries({
    "Endpoint URL": `${tenant.url}/hook`,
    Name: "Orders",
    "Token URL": `${tenant.url}/token`,
    "Client ID": "id",
    "Client secret": "the secret",
    "Statuses that count as delivered": "2xx 302",
    Channels: "eu, us",
    "Note name": "team",
    "Note value": "billing",
  }))
    await box(page, label).fill(value);
  await confirm(page, "Add webhook");
  const { oauth2, successStatuses, channels, metadata } = await stored(tenant);
  assert.deepEqual(
    [oauth2, successStatuses, channels, metadata],
    [
      { tokenUrl: `${tenant.url}/token`, clientId: "id", clientSecret: "****" },
      ["2xx", "302"],
      ["eu", "us"],
      { team: "billing" },
    ],
  );
  await press(page, "Done");
  await follow(page, "Webhooks");
  await follow(page, "Orders");
  await press(page, "Edit");
  await box(page, "Send to").selectOption("Discord");
  await confirm(page, "Save");
  const changed = await stored(tenant);
  assert.deepEqual([changed.profile, changed.oauth2, changed.successStatuses], ["discord", null, ["2xx"]]);
});
