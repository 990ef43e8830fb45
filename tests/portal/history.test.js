// Deliveries, health and the event log.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  confirm,
  eventually,
  follow,
  heading,
  press,
  rows,
  shows,
  startBrowser,
  startServer,
} from "./harness.js";

const { api, newTenant } = await startServer();
const open = await startBrowser();
const ONE_ATTEMPT = { delaysSeconds: [] };
const eventIds = (page) => page.locator("td.column-event small").allTextContents();

async function turn(page, button, number) {
  await press(page, button);
  await shows(page, `Page ${number}`);
}

test("deliveries page and filter, and the back button keeps the filters", async () => {
  const tenant = await newTenant();
  tenant.answer = ({ body }) => [body.includes("refund") ? 500 : 200];
  await tenant.webhook({ name: "Everything", retry: ONE_ATTEMPT });
  await tenant.webhook({ name: "Refunds", events: ["refund.*"], retry: ONE_ATTEMPT });
  for (let n = 1; n <= 22; n++)
    await tenant.publish(n % 11 ? "order.paid" : "refund.made", "{}", { eventId: `e${n}` });
  const all = await tenant.attempted(24);
  const page = await open(await tenant.link());
  await page.getByRole("img", { name: "Last 22 deliveries: 20 delivered, 0 pending, 2 failed" }).waitFor();
  await follow(page, "Deliveries");
  await rows(page, 20);
  const first = await eventIds(page);
  await turn(page, "Next", 2);
  assert.deepEqual(
    [...first, ...(await eventIds(page))],
    all.map((delivery) => delivery.eventId),
  );
  await turn(page, "Previous", 1);
  assert.deepEqual(await eventIds(page), first);

  await page.getByLabel("Status").selectOption("failed");
  await rows(page, 4);
  await page.getByLabel("Webhook", { exact: true }).selectOption("Refunds");
  await rows(page, 2);
  await page.getByLabel("Event ID").fill(" e11 ");
  await page.keyboard.press("Enter");
  await rows(page, 1);
  await follow(page, "refund.made");
  await heading(page, "Attempts");
  await page.goBack();
  await rows(page, 1);
  assert.deepEqual(await eventIds(page), ["e11"]);
  await page.getByLabel("Status").selectOption("delivered");
  await heading(page, "No deliveries match");

  await follow(page, "Webhooks");
  await follow(page, "Everything");
  await page.getByRole("img", { name: "Deliveries over time: 20 delivered, 0 pending, 2 failed" }).waitFor();
});

test("a failing delivery shows its response and next retry, and can be cancelled and redelivered", async () => {
  const tenant = await newTenant();
  tenant.answer = () => [503, "database is asleep"];
  await tenant.webhook({ name: "Orders", retry: { delaysSeconds: [5 * 3600] } });
  await tenant.publish("order.paid");
  await tenant.attempted(1);
  await eventually(async () => (await tenant.call("GET", "webhooks")).items[0].failingSince);
  const page = await open(await tenant.link());
  await follow(page, "Orders");
  await shows(page, "Requests to this endpoint are failing");
  await follow(page, "order.paid");
  await shows(page, "database is asleep");
  await shows(page, "HTTP 503");
  await shows(page.locator("dd"), /in [56] hours/);
  await press(page, "Cancel delivery");
  await confirm(page, "Stop trying");
  await shows(page.locator(".title"), "Failed");
  tenant.answer = () => [200, "awake now"];
  await press(page, "Redeliver");
  await shows(page, "awake now");
  await shows(page, "Redelivery of");
  assert.equal(tenant.received.length, 2);
});

test("a payload keeps its digits, key order and escapes, on screen and when copied", async () => {
  const data = String.raw`{"z":1, "2":2.50,"1":9007199254740993123,"data":[1E400,{ },"\u00e9 🦀 \"}:,\\"],"z":-0}`;
  const formatted = String.raw`{
  "z": 1,
  "2": 2.50,
  "1": 9007199254740993123,
  "data": [
    1E400,
    {},
    "\u00e9 🦀 \"}:,\\"
  ],
  "z": -0
}`;
  const tenant = await newTenant();
  await tenant.webhook();
  await tenant.publish("order.paid", data);
  await tenant.attempted(1);
  const page = await open(await tenant.link(), { permissions: ["clipboard-read", "clipboard-write"] });
  for (const section of ["Deliveries", "Events"]) {
    await follow(page, section);
    await heading(page, section);
    await follow(page, "order.paid");
    assert.equal(await page.locator(".code pre").textContent(), formatted);
    await press(page, "Copy");
    await shows(page, "Copied");
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), data);
    await press(page, "Raw");
    assert.equal(await page.locator(".code pre").textContent(), data);
  }
});

test("payloads of any JSON type and of the largest size are shown whole", async () => {
  const tenant = await newTenant();
  const page = await open(await tenant.link());
  await heading(page, "Webhooks");
  for (const data of ["null", '""', "0", `"${"\\n".repeat(2 ** 19 - 1)}"`]) {
    const { seq } = await tenant.publish("odd.one", data);
    await page.goto(`${page.url().split("#")[0]}#/events/${seq}`);
    await eventually(async () => (await page.locator(".code pre").textContent()) === data);
  }
});

test("the event log pages newest first, and finds events by ID and tag", async () => {
  const tenant = await newTenant();
  await api("PUT", `tenants/${tenant.id}`, { startSeq: 1_000_000 });
  // The large ones make the server end a page early.
  const large = JSON.stringify("x".repeat(900_000));
  const ids = Array.from({ length: 45 }, (_, n) => `e${n}`);
  for (const [n, eventId] of ids.entries()) {
    await tenant.publish("order.paid", n >= 30 && n < 35 ? large : "{}", {
      eventId,
      tags: n % 20 ? [] : ["vip"],
    });
  }
  const page = await open(await tenant.link());
  await follow(page, "Events");
  await shows(page, "Page 1");
  const seen = await eventIds(page);
  for (let number = 2; await page.getByRole("button", { name: "Next" }).isEnabled(); number++) {
    await turn(page, "Next", number);
    seen.push(...(await eventIds(page)));
  }
  assert.deepEqual(seen, ids.toReversed());
  await page.getByLabel("Search", { exact: true }).fill("e7");
  await page.keyboard.press("Enter");
  await rows(page, 1);
  await page.getByLabel("Search", { exact: true }).fill("vip");
  await page.getByLabel("Find by").selectOption("Tag");
  await rows(page, 3);
  assert.deepEqual(await eventIds(page), ["e0", "e20", "e40"]);
});

test("a page that fails to load says why, and can be tried again", async () => {
  const page = await open(await (await newTenant()).link());
  await heading(page, "Webhooks");
  await page.context().setOffline(true);
  await follow(page, "Deliveries");
  await shows(page, "The server could not be reached");
  await page.context().setOffline(false);
  await page.route("**/deliveries?*", (route) => route.fulfill({ status: 502, body: "<h1>Bad Gateway" }), {
    times: 1,
  });
  await press(page, "Try again");
  await shows(page, "status 502");
  await press(page, "Try again");
  await heading(page, "No deliveries yet");
});
