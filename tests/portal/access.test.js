// Who gets in, and what another site can do.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { request } from "node:http";
import { test } from "node:test";
import {
  ADMIN_KEY,
  eventually,
  follow,
  heading,
  listen,
  press,
  shows,
  startBrowser,
  startServer,
} from "./harness.js";

/** A team's own page, which frames the link in its query. */
function host({ url }, response) {
  const link = new URL(url, "http://host").searchParams.get("link");
  const sandbox = "allow-scripts allow-same-origin allow-forms";
  response
    .setHeader("content-type", "text/html")
    .end(`<iframe width="1000" height="700" sandbox="${sandbox}" src="${link}"></iframe>`);
}
const [allowedSite, otherSite] = [await listen(host), await listen(host)];
const { origin, api, newTenant } = await startServer(["--portal-frame-origin", allowedSite]);
const open = await startBrowser();
const framed = (site, link) => open(`${site}/?${new URLSearchParams({ link })}`);

test("a link's token leaves the address, travels only as a header and survives a reload", async () => {
  const tenant = await newTenant();
  const link = await tenant.link();
  const token = new URLSearchParams(new URL(link).hash.slice(1)).get("token");
  const page = await open("about:blank");
  const requests = [];
  page.on("request", (request) => requests.push(request));
  await page.goto(link);
  await heading(page, "No webhooks yet");
  assert.equal(page.url(), `${origin}/portal`);
  await follow(page, "Events");
  await page.reload();
  await heading(page, "No events yet");
  for (const request of requests) {
    const { pathname, search } = new URL(request.url());
    assert.ok(!search.includes(token));
    assert.equal(
      request.headers().authorization,
      pathname.startsWith("/v1/") ? `Bearer ${token}` : undefined,
    );
  }
  assert.equal(await page.evaluate(() => localStorage.length), 0);
});

test("an expired link says so, on arrival and in use", async () => {
  const tenant = await newTenant();
  const link = await tenant.link({ expiresInSeconds: 8 });
  const page = await open(link);
  await eventually(async () => {
    await page.evaluate(() => (location.hash = `#/webhooks?${Math.random()}`));
    return page.getByRole("heading", { name: "This link has expired" }).isVisible();
  });
  assert.equal(await page.getByRole("navigation").count(), 0);
  await heading(await open(link), "This link has expired");
});

test("a revoked or mangled link says that it does not work", async () => {
  const tenant = await newTenant();
  const { url, id } = await tenant.call("POST", "portal-links");
  const page = await open(url);
  await heading(page, "No webhooks yet");
  await tenant.call("DELETE", `tokens/${id}`);
  await follow(page, "Deliveries");
  await heading(page, "This link does not work");
  for (const token of ["", "cut-sho", "%F0%9F%A6%80"]) {
    await heading(await open(`${origin}/portal#token=${token}`), "This link does not work");
  }
});

test("a token without the admin scope is told what to use", async () => {
  const { token } = await (await newTenant()).call("POST", "tokens", { scopes: ["read"] });
  await heading(await open(`${origin}/portal#token=${token}`), "This credential does not open the portal");
});

test("a read-only link shows everything and changes nothing", async () => {
  const tenant = await newTenant();
  tenant.answer = () => [500, "down"];
  const { id } = await tenant.webhook({ name: "Orders", retry: { delaysSeconds: [3600] } });
  await tenant.publish("order.paid");
  await tenant.attempted(1);
  const link = await tenant.link({ readOnly: true });
  const page = await open(link);
  const buttons = () => page.getByRole("button").allTextContents();
  await shows(page, "Read-only");
  await heading(page, "Webhooks");
  assert.deepEqual(await buttons(), []);
  await follow(page, "Orders");
  await heading(page, "Orders");
  assert.deepEqual(await buttons(), ["Verify signatures", "Refresh"]);
  await follow(page, "order.paid");
  await heading(page, "Attempts");
  assert.deepEqual(await buttons(), ["Formatted", "Raw", "Copy"]);
  const headers = { authorization: `Bearer ${link.split("token=")[1]}` };
  const refusal = await fetch(`${origin}/v1/tenants/${tenant.id}/webhooks/${id}`, {
    method: "DELETE",
    headers,
  });
  assert.equal(refusal.status, 403);
});

test("a link stays in its own tenant, whatever the address says", async () => {
  const [mine, theirs] = [await newTenant(), await newTenant()];
  const { id } = await theirs.webhook();
  const page = await open(await mine.link());
  await heading(page, "No webhooks yet");
  await page.goto(`${origin}/portal#/webhooks/${id}?tenant=${theirs.id}`);
  await heading(page, "Not found");
});

test("an operator signs in and picks any tenant, and the key is never stored", async () => {
  await (await newTenant("acme:eu")).webhook({ name: "Acme orders" });
  await (await newTenant("globex")).webhook({ name: "Globex orders" });
  await api("PUT", "tenants/acme:eu", { name: "Acme Europe" });
  const page = await open(`${origin}/portal`);
  await page.getByLabel("Admin key").fill("not-the-key");
  await press(page, "Sign in");
  await shows(page, "That key was not accepted.");
  await page.getByLabel("Admin key").fill(` ${ADMIN_KEY} `);
  await press(page, "Sign in");
  await shows(page, "Acme Europe");
  await follow(page, "acme:eu");
  await follow(page, "Acme orders");
  await heading(page, "Acme orders");
  await page.getByTitle("Switch tenant").click();
  await page.getByLabel("Tenant ID").fill("globex");
  await press(page, "Open");
  await shows(page, "Globex orders");
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);
  assert.deepEqual(await page.evaluate(() => history.state), { link: null });
  await press(page, "Sign out");
  await heading(page, "Sign in");
  assert.equal(await page.getByText("globex").count(), 0);
});

test("an allowed site frames the portal, and renews its link in place", async () => {
  const [first, second] = [await newTenant(), await newTenant()];
  await second.webhook({ name: "Second tenant's" });
  const page = await framed(allowedSite, await first.link());
  const frame = page.frameLocator("iframe");
  await press(frame, "Add webhook");
  await frame.getByLabel("Endpoint URL").fill(first.url);
  await press(frame.getByRole("dialog"), "Add webhook");
  // This frame was not granted the clipboard.
  await press(frame, "Copy secret");
  await shows(frame, "Copied");
  const secret = await frame.locator(".secret code").textContent();
  await page.context().grantPermissions(["clipboard-read"]);
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), secret);
  await press(frame, "Done");
  await page.locator("iframe").evaluate((element, link) => (element.src = link), await second.link());
  await shows(frame, "Second tenant's");
});

test("any other site can neither frame the portal nor act for a visitor", async () => {
  const tenant = await newTenant();
  const page = await open(await tenant.link());
  await heading(page, "No webhooks yet");
  const refusal = page.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
  await page.goto(`${otherSite}/?${new URLSearchParams({ link: await tenant.link() })}`);
  await refusal;
  assert.equal(await page.frameLocator("iframe").locator(".masthead").count(), 0);
  await page.evaluate(
    ([target, url]) =>
      fetch(target, {
        method: "POST",
        mode: "no-cors",
        credentials: "include",
        body: JSON.stringify({ url }),
      }),
    [`${origin}/v1/tenants/${tenant.id}/webhooks`, tenant.url],
  );
  assert.deepEqual((await tenant.call("GET", "webhooks")).items, []);
});

test("the page is served under a strict policy, and every asset is embedded", async () => {
  const response = await fetch(`${origin}/portal`);
  const policy = response.headers.get("content-security-policy");
  assert.match(policy, /^default-src 'none'; script-src 'self'; style-src 'self';/);
  assert.ok(policy.endsWith(`; frame-ancestors ${allowedSite}`), policy);
  assert.equal(response.headers.get("x-content-type-options"), "nosniff");
  assert.equal(response.headers.get("referrer-policy"), "no-referrer");
  assert.equal(response.headers.get("cache-control"), "no-cache");
  const [folder] = /portal\/\w+/.exec(await response.text());
  const assets = readdirSync("functions/api/portal", { recursive: true }).filter((name) =>
    /\.(js|css|svg)$/.test(name),
  );
  assert.ok(assets.includes("main.js"));
  for (const name of assets) {
    const { headers } = await fetch(`${origin}/${folder}/${name}`);
    assert.match(`${headers.get("cache-control")}`, /immutable/, `${name} is missing from portal.rs`);
  }
});

test("the portal works under a path prefix, and with a trailing slash", async () => {
  const proxy = await listen((incoming, outgoing) => {
    if (!incoming.url.startsWith("/hooks/")) return outgoing.writeHead(404).end();
    const { method, headers } = incoming;
    const relay = (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    incoming.pipe(request(origin + incoming.url.slice("/hooks".length), { method, headers }, relay));
  });
  const { hash } = new URL(await (await newTenant()).link());
  await heading(await open(`${proxy}/hooks/portal/${hash}`), "No webhooks yet");
});
