// A double click, or a second try after a lost answer, has one effect.

import assert from "node:assert/strict";
import { test } from "node:test";
import { follow, heading, press, shows, startBrowser, startServer } from "./harness.js";

const { newTenant } = await startServer();
const open = await startBrowser();
const count = async (tenant, list) => (await tenant.call("GET", list)).items.length;

/** The server gets the next request to this URL, and the page no answer. */
const loseAnswer = (page, url) =>
  page.route(url, (route) => route.fetch().then(() => route.abort()), { times: 1 });

async function openDelivery() {
  const tenant = await newTenant();
  await tenant.webhook();
  await tenant.publish("order.paid");
  await tenant.attempted(1);
  const page = await open(await tenant.link());
  await follow(page, "Deliveries");
  await follow(page, "order.paid");
  await heading(page, "Attempts");
  return { tenant, page };
}

test("adding again after a lost answer makes one webhook, and shows its secret", async () => {
  const tenant = await newTenant();
  const page = await open(await tenant.link());
  const add = () => press(page.getByRole("dialog"), "Add webhook");
  await press(page, "Add webhook");
  await page.getByLabel("Endpoint URL").fill(tenant.url);
  await loseAnswer(page, "**/webhooks");
  await add();
  await shows(page, "could not be reached");
  await add();
  await shows(page, "whsec_");
  assert.equal(await count(tenant, "webhooks"), 1);
});

test("redelivering again after a lost answer makes one, and after an answer another", async () => {
  const { tenant, page } = await openDelivery();
  await loseAnswer(page, "**/redeliver");
  await press(page, "Redeliver");
  await shows(page, "could not be reached");
  await press(page, "Redeliver");
  await shows(page, "Redelivery of");
  assert.equal(await count(tenant, "deliveries"), 2);
  await page.goBack();
  await page.getByText("Redelivery of").waitFor({ state: "detached" });
  await press(page, "Redeliver");
  await shows(page, "Redelivery of");
  assert.equal(await count(tenant, "deliveries"), 3);
});

test("a double click on Redeliver makes one, though the next page comes between its clicks", async () => {
  const { tenant, page } = await openDelivery();
  await press(page, "Redeliver");
  await shows(page, "Redelivery of");
  await page.getByRole("button", { name: "Redeliver" }).hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.waitForTimeout(500);
  assert.deepEqual([page.changes.length, await count(tenant, "deliveries")], [1, 2]);
});
