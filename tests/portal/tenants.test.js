// Two tenants' links in one tab never mix.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ADMIN_KEY, follow, heading, listen, press, shows, startBrowser, startServer } from "./harness.js";

/** A team's own page, which frames each link in its query. */
const site = await listen(({ url }, response) => {
  const links = new URL(url, "http://host").searchParams.getAll("link");
  const frames = links.map((link) => `<iframe width="1000" height="600" src="${link}"></iframe>`);
  response.setHeader("content-type", "text/html").end(frames.join(""));
});
const { origin, newTenant } = await startServer(["--portal-frame-origin", site]);
const open = await startBrowser();

async function twoTenants() {
  const [a, b] = [await newTenant(), await newTenant()];
  await a.webhook({ name: "Orders of A" });
  await b.webhook({ name: "Orders of B" });
  return [a, b];
}

async function submitWebhook(page, tenant) {
  await press(page, "Add webhook");
  await page.getByLabel("Endpoint URL").fill(tenant.url);
  await press(page.getByRole("dialog"), "Add webhook");
}
const webhookCount = async (tenant) => (await tenant.call("GET", "webhooks")).items.length;

test("each history entry keeps its own tenant, through Back, Forward and reload", async () => {
  const [a, b] = await twoTenants();
  const page = await open(await a.link());
  await follow(page, "Orders of A");
  await heading(page, "Orders of A");
  await follow(page, "Deliveries");
  await page.getByLabel("Status").selectOption("failed");
  await page.goto(await b.link());
  await shows(page, "Orders of B");
  await page.goBack();
  await shows(page, a.id);
  await page.goBack();
  await heading(page, "Orders of A");
  await page.reload();
  await heading(page, "Orders of A");
  await page.evaluate(() => history.go(2));
  await shows(page, "Orders of B");
  // These two entries have the same address.
  await page.evaluate(() => history.go(-3));
  await shows(page, "Orders of A");
  await submitWebhook(page, a);
  await heading(page, "Webhook added");
  assert.deepEqual([await webhookCount(a), await webhookCount(b)], [2, 1]);
});

test("each frame keeps its own tenant through a reload", async () => {
  const [a, b] = await twoTenants();
  const query = new URLSearchParams([
    ["link", await a.link()],
    ["link", await b.link()],
  ]);
  const page = await open(`${site}/?${query}`);
  const frames = page.mainFrame().childFrames();
  const names = ["Orders of A", "Orders of B"];
  for (const [index, frame] of frames.entries()) await shows(frame, names[index]);
  for (const [index, frame] of frames.entries()) {
    await Promise.all([page.waitForEvent("framenavigated"), frame.evaluate(() => location.reload())]);
    await shows(frame, /Orders of/);
    assert.equal(await frame.getByText(/Orders of/).textContent(), names[index]);
  }
});

test("Back from a link to an operator's page asks for the key again", async () => {
  const [a, b] = await twoTenants();
  const page = await open(`${origin}/portal#/webhooks?tenant=${a.id}`);
  await page.getByLabel("Admin key").fill(ADMIN_KEY);
  await press(page, "Sign in");
  await shows(page, "Orders of A");
  await page.goto(await b.link());
  await shows(page, "Orders of B");
  await page.goBack();
  await heading(page, "Sign in");
});
