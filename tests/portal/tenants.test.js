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

/** Holds the answers to matching requests. Resolves to a function that lets them through. */
async function holdAnswers(page, url) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(url, async (route) => {
    const response = await route.fetch();
    await released;
    await route.fulfill({ response });
  });
  return release;
}

test("nothing of one tenant remains once another's link is opened", async () => {
  const [a, b] = await twoTenants();
  for (const [link, arrival] of [
    [await b.link(), "Orders of B"],
    [`${origin}/portal#token=broken`, "This link does not work"],
  ]) {
    const page = await open(await a.link());
    await submitWebhook(page, a);
    const secret = await page.locator(".secret code").textContent();
    const traces = (text) => [secret, a.id, a.url].filter((trace) => text.includes(trace));
    const release = await holdAnswers(page, "**/v1/me");
    await Promise.all([page.waitForRequest("**/v1/me"), page.goto(link)]);
    assert.deepEqual(traces(await page.evaluate(() => document.title + document.body.innerText)), []);
    release();
    await shows(page, arrival);
    assert.deepEqual(traces(await page.content()), []);
  }
});

test("an answer that comes after another tenant's link is not shown", async () => {
  const [a, b] = await twoTenants();
  const page = await open(await a.link());
  const url = `**/tenants/${a.id}/webhooks`;
  const release = await holdAnswers(page, url);
  await submitWebhook(page, a);
  await page.goto(await b.link());
  await shows(page, "Orders of B");
  release();
  await page.waitForEvent("requestfinished", (request) => request.method() === "POST");
  await page.waitForTimeout(500);
  assert.deepEqual([await page.getByRole("dialog").count(), page.url()], [0, `${origin}/portal`]);
});

test("a new secret stays when the link is renewed for the same tenant", async () => {
  const [a] = await twoTenants();
  const page = await open(await a.link());
  await submitWebhook(page, a);
  const secret = await page.locator(".secret code").textContent();
  await page.goto(await a.link());
  await shows(page, "Orders of A");
  await shows(page, secret);
});
