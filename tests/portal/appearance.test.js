// Branding, accessibility and hostile text, on every page. Screenshots go to target/portal.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import axe from "axe-core";
import { ADMIN_KEY, confirm, follow, heading, press, shows, startBrowser, startServer } from "./harness.js";

const HOSTILE = `"'><img src=x onerror=alert(1)></script>&amp;{name}${"W".repeat(60)}`;
mkdirSync("target/portal", { recursive: true });
const LOGO = "target/portal/logo.svg";
writeFileSync(
  LOGO,
  '<svg xmlns="http://www.w3.org/2000/svg" width="20" height="20"><circle cx="10" cy="10" r="9"/></svg>',
);
const branding = ["--portal-name", HOSTILE, "--portal-color", "#ffd400", "--portal-logo", LOGO];
const { origin, api, newTenant } = await startServer(branding);
const open = await startBrowser();

const EVENT = `long.${"w".repeat(120)}`;
const payload = { [HOSTILE]: HOSTILE };
const tenant = await newTenant();
tenant.answer = () => [302, HOSTILE, { location: HOSTILE }];
await api("PUT", `tenants/${tenant.id}`, { name: HOSTILE });
await api("PUT", `events/catalog/${EVENT}`, {
  description: HOSTILE,
  example: payload,
  schema: { title: HOSTILE },
});
await tenant.webhook({
  name: HOSTILE,
  url: `${tenant.url}/?q=&lt;b&gt;${"w".repeat(300)}`,
  events: [EVENT],
  filter: { "/note": HOSTILE },
  headers: { "X-&amp'": "<b>masked on reading</b>" },
  retry: { delaysSeconds: Array(3).fill(3600) },
  ordered: true,
});
for (const eventId of [HOSTILE, "behind"])
  await tenant.publish(EVENT, JSON.stringify({ ...payload, note: HOSTILE }), { eventId });
await tenant.attempted(1);

/** Visits every page and dialog as an operator, and calls `inspect` at each. */
async function tour(page, inspect) {
  const stop = async (name, title) => {
    await heading(page, title);
    await inspect(name);
  };
  await stop("sign-in", "Sign in");
  await page.getByLabel("Admin key").fill(ADMIN_KEY);
  await press(page, "Sign in");
  await stop("tenants", "Tenants");
  await follow(page, tenant.id);
  await stop("webhooks", "Webhooks");
  await follow(page, HOSTILE);
  await stop("webhook", HOSTILE);
  await press(page, "Edit");
  await page.getByText("Advanced", { exact: true }).click();
  await stop("edit", "Edit webhook");
  assert.equal(await page.getByLabel("Name", { exact: true }).inputValue(), HOSTILE);
  await confirm(page, "Cancel");
  for (const [button, text] of [
    ["Verify signatures", "createHmac"],
    ["Send test", "Event type"],
    ["Recover missed events", "will be sent"],
    ["Resume", "still failing"],
    ["Delete", "cannot be undone"],
  ]) {
    await press(page, button);
    await shows(page.getByRole("dialog"), text);
    await inspect(button.split(" ")[0].toLowerCase());
    await confirm(page, "Close");
  }
  await follow(page, "Deliveries");
  await stop("deliveries", "Deliveries");
  await follow(page, "an earlier delivery");
  await stop("delivery", "Attempts");
  assert.equal(await page.locator("details pre").first().textContent(), HOSTILE);
  await follow(page, "Events");
  await stop("events", "Events");
  await follow(page, EVENT);
  await stop("event", "Payload");
  await follow(page, "Catalog");
  await page.locator("summary", { hasText: HOSTILE }).click();
  await stop("catalog", "JSON Schema");
}

for (const [device, width, colorScheme] of [
  ["desktop", 1280, "light"],
  ["phone", 340, "dark"],
]) {
  test(`on a ${colorScheme} ${device}, every page keeps hostile text as text, fits and passes axe`, async () => {
    const page = await open(`${origin}/portal`, { viewport: { width, height: 800 }, colorScheme });
    await page.evaluate(axe.source);
    await tour(page, async (name) => {
      await page.screenshot({ path: `target/portal/${device}-${name}.png` });
      assert.equal(await page.locator("img, script").count(), 2, `${name}: only the logo and main.js`);
      const overflowing = await page.$$eval("html, .card, .form-body", (all) =>
        all
          .filter((element) => element.scrollWidth > element.clientWidth)
          .map((element) => element.className),
      );
      assert.deepEqual(overflowing, [], name);
      const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
      const faults = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
      assert.deepEqual(faults, [], name);
    });
  });
}

test("the team's name, logo and colour are shown, and no site may frame it by default", async () => {
  const page = await open(await tenant.link());
  await heading(page, "Webhooks");
  assert.equal(await page.title(), `Webhooks · ${HOSTILE}`);
  assert.deepEqual(await page.locator(".brand, .tenant").allTextContents(), [HOSTILE, HOSTILE]);
  assert.equal(await page.locator(".brand img").evaluate((image) => image.naturalWidth), 20);
  const colours = await page.getByRole("button", { name: "Add webhook" }).evaluate((element) => {
    const { backgroundColor, color } = getComputedStyle(element);
    return [backgroundColor, color];
  });
  assert.deepEqual(colours, ["rgb(255, 212, 0)", "rgb(0, 0, 0)"]);
  const { headers } = await fetch(`${origin}/portal`);
  assert.match(headers.get("content-security-policy"), /frame-ancestors 'none'$/);
});

test("the keyboard alone adds a webhook and opens a test delivery", async () => {
  const own = await newTenant();
  const page = await open(await own.link());
  const focused = () => page.evaluate(() => document.activeElement.textContent);
  async function activate(name) {
    await page.getByRole("button", { name, exact: true }).last().waitFor();
    for (let tabs = 0; (await focused()) !== name; tabs++) {
      assert.ok(tabs < 30, `Tab never reaches ${name}`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  }
  await activate("Add webhook");
  await heading(page, "Add webhook");
  await page.keyboard.press("Escape");
  assert.equal(await focused(), "Add webhook", "closing a dialog gives the focus back");
  await page.keyboard.press("Enter");
  await heading(page, "Add webhook");
  await page.keyboard.type(`${own.url}\n`);
  await heading(page, "Webhook added");
  await activate("Done");
  await activate("Send test");
  await heading(page, "Send a test event");
  await page.keyboard.press("Tab");
  await activate("Send test");
  await shows(page, "HTTP 200");
  assert.equal(await focused(), "webhook.test", "a new page starts at its heading");
});
