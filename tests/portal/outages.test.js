// Seeing a webhook through an outage.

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

const { newTenant } = await startServer();
const open = await startBrowser();
const ONE_ATTEMPT = { delaysSeconds: [] };
const HOURS_AWAY = { delaysSeconds: [5 * 3600] };

/** A tenant with one webhook, whose receiver answers as given. */
async function setUp(fields, answer) {
  const tenant = await newTenant();
  if (answer) tenant.answer = answer;
  const path = `webhooks/${(await tenant.webhook({ name: "Orders", ...fields })).id}`;
  return Object.assign(tenant, {
    change: (changes) => tenant.call("PATCH", path, changes),
    until: (passes) => eventually(async () => passes(await tenant.call("GET", path))),
    ids: () => tenant.received.map(({ headers }) => headers["webhook-id"]),
    async publishAll(...ids) {
      for (const eventId of ids) await tenant.publish("order.paid", "{}", { eventId });
    },
    async openWebhook(options) {
      const page = await open(await tenant.link(options));
      await follow(page, "Orders");
      await heading(page, "Health");
      return page;
    },
  });
}

/** Makes the receiver keep its answers back until the function that is returned is called. */
function holdAnswers(tenant) {
  let release;
  const answer = new Promise((resolve) => (release = () => resolve([200])));
  tenant.answer = () => answer;
  return release;
}

const row = (page, eventId) =>
  page.getByRole("row").filter({ has: page.getByText(eventId, { exact: true }) });
const buttons = (page, name) => page.getByRole("button", { name, exact: true }).count();

test("a pause holds events, and Resume sends them in order with a count and progress", async () => {
  const tenant = await setUp({ ordered: true });
  const page = await tenant.openWebhook();
  await press(page, "Pause");
  await confirm(page, "Pause");
  await shows(page, "This webhook is paused");
  assert.deepEqual(page.changes, ['PATCH {"paused":true}']);
  await tenant.publishAll("e1", "e2", "e3");
  await tenant.until(({ waiting }) => waiting === 3);
  await follow(page, "Webhooks");
  await shows(page.getByRole("row"), "3 waiting");
  await follow(page, "Orders");
  await shows(page, /3 deliveries are waiting · the oldest began/);
  await shows(row(page, "e2"), "Waiting until the webhook is resumed");
  assert.deepEqual(tenant.received, []);

  const release = holdAnswers(tenant);
  await press(page, "Resume");
  const dialog = page.getByRole("dialog");
  const progress = () => dialog.getByRole("progressbar").evaluate((bar) => [bar.value, bar.max]);
  await shows(dialog, "Found 3 deliveries to send.");
  await shows(dialog, "3 still waiting.");
  assert.deepEqual(await progress(), [0, 3]);
  release();
  await shows(dialog, "None is waiting any more.");
  assert.deepEqual(await progress(), [3, 3]);
  await confirm(page, "Done");
  await page.getByRole("img", { name: "3 delivered, 0 pending, 0 failed" }).waitFor();
  assert.deepEqual(tenant.ids(), ["e1", "e2", "e3"]);
});

test("a disabled webhook says why, and one Resume sends what it refused and missed", async () => {
  const tenant = await setUp({}, () => [410]);
  await tenant.publishAll("refused");
  await tenant.until(({ state }) => state === "disabled");
  await tenant.attempted(1);
  await tenant.publishAll("missed");
  const page = await tenant.openWebhook();
  await shows(page.locator(".title"), "Disabled");
  await shows(page.locator(".banner"), "410 Gone");
  tenant.answer = () => [200];
  await press(page, "Resume");
  await shows(page, "Found 2 deliveries to send.");
  await shows(page, "None is waiting any more.");
  await confirm(page, "Done");
  await shows(page.locator(".title"), "Active");
  assert.deepEqual(tenant.ids().slice(1).sort(), ["missed", "refused"]);
});

test("Resume says so if the endpoint still fails", async () => {
  const tenant = await setUp({ retry: ONE_ATTEMPT }, () => [503]);
  await tenant.publishAll("e1");
  await tenant.attempted(1);
  const page = await tenant.openWebhook();
  await shows(page.locator(".title"), "Failing");
  await press(page, "Resume");
  await shows(page.getByRole("dialog"), "Your endpoint is still failing.");
  assert.deepEqual(tenant.ids(), ["e1", "e1"]);
});

test("Recover counts before it sends, and the failures then read as resolved", async () => {
  const tenant = await setUp({ retry: ONE_ATTEMPT }, () => [503]);
  await tenant.publishAll("e1", "e2");
  await tenant.attempted(2);
  const page = await tenant.openWebhook();
  await press(page, "Recover missed events");
  await shows(page, "2 deliveries will be sent.");
  await page.getByLabel("Until").fill("2020-01-02T09:00");
  await shows(page, /could not be counted.*before/);
  await page.getByLabel("Since").fill("2020-01-01T09:00");
  await shows(page, "Nothing was missed in this time.");
  await page.getByLabel("Until").fill("");
  await shows(page, "2 deliveries will be sent.");
  assert.equal(tenant.received.length, 2);

  tenant.answer = ({ headers }) => [headers["webhook-id"] === "e1" ? 200 : 503, "second time"];
  await confirm(page, "Recover");
  assert.equal(page.changes.at(-1), 'POST {"since":"2020-01-01T00:00:00.000Z"}', "the browser is in Tokyo");
  await shows(page, "None is waiting any more.");
  await confirm(page, "Done");
  await page.getByRole("img", { name: "time: 1 delivered, 0 pending, 2 failed, 1 resolved" }).waitFor();
  await follow(page, "Deliveries");
  await heading(page, "Deliveries");
  await page.getByLabel("Webhook", { exact: true }).waitFor();
  await page.getByLabel("Status").selectOption("Failed");
  await rows(page, 2);
  assert.equal(await row(page, "e1").count(), 0);
  await page.getByLabel("Status").selectOption("Failed or resolved");
  await shows(row(page, "e1"), "Resolved");
  await follow(page, "delivered later");
  await shows(page.locator(".title"), "Delivered");
  await page.locator("dt:text('Redelivery of') + dd a").click();
  await shows(page, "This failure is resolved");
  await follow(page, "a later delivery");
  await shows(page, "second time");
});

test("an ordered webhook links to the delivery that it is stuck behind, which Retry now frees", async () => {
  const tenant = await setUp({ ordered: true, retry: HOURS_AWAY }, () => [503, "asleep"]);
  // Enough to push the first one off the page.
  const ids = Array.from({ length: 22 }, (_, n) => `e${n}`);
  await tenant.publishAll(...ids);
  await tenant.attempted(1);
  await tenant.until(({ waiting }) => waiting === 22);
  const page = await tenant.openWebhook();
  await follow(row(page, "e21"), "an earlier delivery");
  await shows(page, "asleep");
  const first = page.url();
  await page.goBack();
  await follow(page, "the first unfinished delivery");
  await shows(page, /Next attempt in [56] hours/);
  assert.equal(page.url(), first);

  tenant.answer = () => [200];
  await press(page, "Retry now");
  await shows(page.locator(".title"), "Delivered");
  assert.equal(page.url(), first);
  await tenant.until(({ waiting }) => waiting === 0);
  assert.deepEqual(tenant.ids(), ["e0", ...ids]);
});

test("a request under way is visible, and a cancel during it ends with what happened", async () => {
  const tenant = await setUp({ maxConcurrency: 1, timeoutSeconds: 30 });
  const release = holdAnswers(tenant);
  await tenant.publishAll("open");
  await eventually(() => tenant.received.length);
  await tenant.publishAll("next");
  await tenant.until(({ waiting }) => waiting === 2);
  const page = await tenant.openWebhook();
  await shows(page, "at most 1 at once");
  await shows(row(page, "next"), "Waiting for other requests to end");
  await shows(row(page, "open"), "A request is under way");
  await follow(row(page, "open"), "order.paid");
  await press(page, "Cancel delivery");
  await confirm(page, "Stop trying");
  await shows(page, "Unless it succeeds");
  await shows(page.locator(".title"), "Sending");
  assert.equal(await buttons(page, "Retry now"), 0);
  release();
  await shows(page.locator(".title"), "Delivered");
});

test("rows say that a 429 holds them, and a read-only link offers no way out", async () => {
  const tenant = await setUp({}, () => [429, "", { "retry-after": "300" }]);
  await tenant.publishAll("refused");
  await tenant.attempted(1);
  await tenant.publishAll("held");
  await tenant.until(({ waiting }) => waiting === 2);
  const page = await tenant.openWebhook({ readOnly: true });
  await shows(row(page, "held"), "Waiting for the rate limit");
  await shows(page, "Requests to this endpoint are failing");
  assert.equal(await buttons(page, "Resume"), 0);
});

test("each attempt shows where it went, and where a redirect pointed", async () => {
  const tenant = await setUp({ retry: HOURS_AWAY }, ({ path }) =>
    path === "/hook" ? [308, "", { location: "/hook/" }] : [200],
  );
  await tenant.publishAll("e1");
  await tenant.attempted(1);
  await tenant.change({ url: `${tenant.url}/moved` });
  const page = await tenant.openWebhook();
  await press(page, "Resume");
  await shows(page, "None is waiting any more.");
  await confirm(page, "Done");
  await follow(page, "order.paid");
  await shows(page, "Attempt 2");
  assert.deepEqual(await page.locator("details dd code").allTextContents(), [
    `${tenant.url}/moved`,
    `${tenant.url}/hook`,
    "/hook/",
  ]);
});

for (const fields of [{ paused: true }, { active: false }]) {
  test(`a test is sent to a webhook with ${JSON.stringify(fields)}`, async () => {
    const page = await (await setUp(fields, () => [200, "mended"])).openWebhook();
    await press(page, "Send test");
    await confirm(page, "Send test");
    await shows(page, "mended");
  });
}
