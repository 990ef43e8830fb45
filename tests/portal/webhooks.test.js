// Managing webhooks.

import assert from "node:assert/strict";
import { test } from "node:test";
import { confirm, follow, heading, press, shows, startBrowser, startServer } from "./harness.js";

const { api, newTenant } = await startServer();
const open = await startBrowser();
await api(
  "PUT",
  "events/catalog/invoice.paid",
  '{"description": "Money came in", "example": {"total": 2.50}}',
);
await api("PUT", "events/catalog/invoice.voided", {});
await api("PUT", "events/catalog/user.created", { schema: { type: "object", required: ["email"] } });
await api("PUT", "events/catalog/usage.tick", { pollOnly: true });

/** Opens the page of a new webhook with these fields. */
async function openWebhook(fields, options) {
  const tenant = await newTenant();
  const webhook = await tenant.webhook({ name: "Orders", ...fields });
  const page = await open(await tenant.link(), options);
  await follow(page, "Orders");
  await heading(page, "Orders");
  return { tenant, webhook, page, stored: () => tenant.call("GET", `webhooks/${webhook.id}`) };
}
const box = (page, label) => page.getByRole("dialog").getByLabel(label, { exact: true });

async function edit(page, change) {
  await press(page, "Edit");
  await page.getByText("Advanced", { exact: true }).click();
  await change();
  const before = await page.locator("h1").elementHandle();
  await confirm(page, "Save");
  await before.waitForElementState("hidden");
  return page.changes.splice(0);
}

test("adding a webhook shows its secret once, with a copy button", async () => {
  const tenant = await newTenant();
  const page = await open(await tenant.link(), { permissions: ["clipboard-read", "clipboard-write"] });
  await press(page, "Add webhook");
  await box(page, "Endpoint URL").fill(` ${tenant.url}/in?a=%2F `);
  await box(page, "Selected events").check();
  assert.equal(await box(page, "usage.tick").count(), 0);
  await box(page, "All invoice events").check();
  await box(page, "Search event types").fill("USER");
  assert.equal(await box(page, "invoice.paid").isVisible(), false);
  await box(page, "user.created").check();
  assert.equal(await box(page, "Timeout in seconds").isVisible(), false);
  await confirm(page, "Add webhook");
  assert.deepEqual(page.changes, [
    `POST {"url":"${tenant.url}/in?a=%2F","events":["invoice.*","user.created"]}`,
  ]);

  await press(page, "Copy secret");
  await shows(page, "Copied");
  const secret = await page.evaluate(() => navigator.clipboard.readText());
  assert.match(secret, /^whsec_[\w+/=]+$/);
  await shows(page, secret);
  await confirm(page, "Done");
  await press(page, "Verify signatures");
  await shows(page, "createHmac");
  assert.ok(!(await page.content()).includes(secret));
});

test("every advanced field reaches the server, and a secret of one's own is not echoed", async () => {
  const tenant = await newTenant();
  const page = await open(await tenant.link());
  const secret = `whsec_${"A".repeat(32)}`;
  await press(page, "Add webhook");
  await box(page, "Endpoint URL").fill(tenant.url);
  await box(page, "Signing secret").fill(secret);
  await box(page, "Active").uncheck();
  await page.getByText("Advanced", { exact: true }).click();
  await press(page, "Add header");
  await box(page, "Header name").fill("X-Team");
  await box(page, "Header value").fill("blue");
  await box(page, "Payload filter").fill('{"/id": 9007199254740993}');
  await box(page, "Retry after").fill("30, 5 min; 1.5H");
  await box(page, "Timeout in seconds").fill("7");
  await box(page, "Requests a second").fill("20");
  await box(page, "Requests at once").fill("4");
  await box(page, "Order").selectOption("true");
  await box(page, "Disable after failing for").fill("1d 12h");
  await confirm(page, "Add webhook");
  await shows(page, "This webhook is inactive");
  await shows(page, '{"/id":9007199254740993}');
  assert.ok(!(await page.content()).includes(secret));
  const [stored] = (await tenant.call("GET", "webhooks")).items;
  assert.deepEqual(
    [
      stored.retry.delaysSeconds,
      stored.timeoutSeconds,
      stored.rateLimit,
      stored.maxConcurrency,
      stored.ordered,
      stored.disableAfterSeconds,
    ],
    [[30, 300, 5400], 7, 20, 4, true, 129_600],
  );
  assert.deepEqual(Object.values(stored.headers), ["****"]);
});

test("a refused form says why, and keeps what was typed", async () => {
  const tenant = await newTenant();
  const page = await open(await tenant.link());
  const refused = async (reason) => {
    await press(page.getByRole("dialog"), "Add webhook");
    await shows(page.getByRole("alert"), reason);
  };
  await press(page, "Add webhook");
  await box(page, "Endpoint URL").fill("not a url");
  await box(page, "Name").fill("Kept");
  await refused(/url/i);
  await box(page, "Endpoint URL").fill(tenant.url);
  await page.getByText("Advanced", { exact: true }).click();
  await box(page, "Retry after").fill("soon");
  await refused("“soon” is not a duration");
  await box(page, "Retry after").fill("");
  await box(page, "Payload filter").fill('{}, "active": false');
  await refused("not valid JSON");
  assert.equal(await box(page, "Name").inputValue(), "Kept");
  assert.deepEqual((await tenant.call("GET", "webhooks")).items, []);
});

test("an edit sends only what changed, and keeps patterns that the catalog lacks", async () => {
  const events = ["legacy.*", "Invoice:Paid", "usage.tick", "invoice.voided"];
  const { page, stored } = await openWebhook({
    events,
    profile: "weave",
    filter: { "/a": [1, "b"] },
    headers: { "X-A": "1" },
  });
  const before = await stored();
  await shows(page, "After 30s, 1m, 2m, 4m, 8m, 16m, 32m, 1h and so on, for up to 1d");
  assert.deepEqual(await edit(page, () => {}), []);
  assert.deepEqual(await edit(page, () => box(page, "Name").fill("Renamed")), ['PATCH {"name":"Renamed"}']);
  const retick = async () => {
    assert.ok(await box(page, "invoice.paid").isChecked());
    await box(page, "invoice.voided").uncheck();
    await box(page, "user.created").check();
  };
  const kept = ["legacy.*", "Invoice:Paid", "usage.tick", "user.created"];
  assert.deepEqual(await edit(page, retick), [`PATCH ${JSON.stringify({ events: kept })}`]);
  const after = await stored();
  assert.deepEqual(after, { ...before, name: "Renamed", events: kept, updatedAt: after.updatedAt });
  assert.deepEqual(await edit(page, () => box(page, "Payload filter").fill("")), ['PATCH {"filter":null}']);
});

test("masked header values survive an edit, and moving hosts warns of their loss", async () => {
  const { page, tenant } = await openWebhook({ headers: { "X-First": "one" } });
  await edit(page, async () => {
    await box(page, "Endpoint URL").fill("https://elsewhere.example/hook");
    await shows(page, "This is another host");
    await box(page, "Endpoint URL").fill(`${tenant.url}/moved`);
    assert.equal(await page.getByText("This is another host").isVisible(), false);
    await press(page, "Add header");
    await box(page, "Header name").last().fill("X-Second");
    await box(page, "Header value").last().fill("two");
  });
  await tenant.publish("invoice.paid");
  await tenant.attempted(1);
  const [{ path, headers }] = tenant.received;
  assert.deepEqual([path, headers["x-first"], headers["x-second"]], ["/moved", "one", "two"]);
});

test("rotating shows a new secret, with an overlap only where the format has one", async () => {
  const standard = await openWebhook({});
  await press(standard.page, "Rotate secret");
  await box(standard.page, "Keep signing with the old secret too").selectOption("For 1 hour");
  await confirm(standard.page, "Rotate");
  assert.deepEqual(standard.page.changes, ['POST {"graceSeconds":3600}']);
  const secret = await standard.page.locator(".secret code").textContent();
  assert.match(secret, /^whsec_/);
  assert.notEqual(secret, standard.webhook.secret);

  const { page } = await openWebhook({ profile: "weave" });
  await press(page, "Rotate secret");
  await shows(page, "takes effect at once");
  await confirm(page, "Rotate");
  assert.match(await page.locator(".secret code").textContent(), /^[0-9a-f]{64}$/);

  const asymmetric = await openWebhook({ profile: "standard-ed25519" });
  await press(asymmetric.page, "Rotate key");
  await confirm(asymmetric.page, "Rotate");
  const publicKey = await asymmetric.page.locator(".secret code").textContent();
  assert.equal(publicKey, (await asymmetric.stored()).publicKey);
  assert.notEqual(publicKey, asymmetric.webhook.publicKey);
});

test("a test sends the catalog's example, and shows the answer", async () => {
  const { page, tenant } = await openWebhook({});
  tenant.answer = () => [200, "thanks for testing"];
  await press(page, "Send test");
  await box(page, "Event type").selectOption("invoice.paid");
  await confirm(page, "Send test");
  await shows(page, "thanks for testing");
  await shows(page, '"total": 2.50');
  assert.deepEqual(
    tenant.received.map(({ headers }) => headers["hookwell-test"]),
    ["true"],
  );
});

test("pausing and deleting ask first", async () => {
  const { page, tenant, stored } = await openWebhook({});
  await press(page, "Pause");
  await confirm(page, "Pause");
  await shows(page, "This webhook is paused");
  assert.equal((await stored()).state, "paused");
  await press(page, "Delete");
  await confirm(page, "Cancel");
  await stored();
  await press(page, "Delete");
  await confirm(page, "Delete");
  await heading(page, "No webhooks yet");
  assert.deepEqual((await tenant.call("GET", "webhooks")).items, []);
});

test("the catalog lists types with their examples and schemas", async () => {
  // More than one page of the API's list.
  for (let n = 0; n < 100; n++) await api("PUT", `events/catalog/more.type${n}`, {});
  const page = await open(await (await newTenant()).link());
  await follow(page, "Catalog");
  await shows(page, "Not sent to webhooks");
  assert.equal(await page.locator("summary").count(), 104);
  await page.getByText("user.created").click();
  await shows(page, '"email"');
  await page.getByLabel("Search").fill("money");
  assert.deepEqual(await page.locator("summary strong").allTextContents(), ["invoice.paid"]);
  await page.getByText("invoice.paid").click();
  await shows(page, '"total": 2.50');
});
