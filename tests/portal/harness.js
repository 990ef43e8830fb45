// A real `hookwell serve`, a receiver and a browser, shared by the tests of one file.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { after, afterEach } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

export const ADMIN_KEY = "admin-key-of-a-throwaway-portal-server";
const PATIENCE_MS = 60_000;

/** Resolves to the first truthy answer of `probe`. */
export async function eventually(probe) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`This never came true: ${probe}`);
}

/** Serves on a free loopback port until the file's tests end, and returns the origin. */
export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

export async function startServer(flags = [], variables = {}) {
  const data = mkdtempSync(join(tmpdir(), "hookwell-portal-"));
  const child = spawn(
    process.env.HOOKWELL_BINARY ?? "target/debug/hookwell",
    ["serve", "--listen", "127.0.0.1:0", "--data-dir", data, "--allow-net", "127.0.0.1/32", ...flags],
    { env: { ...process.env, ...variables, HOOKWELL_ADMIN_KEY: ADMIN_KEY } },
  );
  let log = "";
  child.stderr.on("data", (chunk) => (log += chunk));
  const exited = once(child, "close");
  process.on("exit", () => child.kill("SIGKILL"));
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exited]);
  assert.match(`${line}`, /^listening on /, log);
  const origin = line.split(" ").at(-1);
  after(async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(data, { recursive: true });
  });

  /** Calls the API with the admin key. A string is sent as it is. */
  async function api(method, path, body) {
    const response = await fetch(`${origin}/v1/${path}`, {
      method,
      headers: { authorization: `Bearer ${ADMIN_KEY}` },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  }

  /** A tenant with a receiver of its own, which answers as `tenant.answer` says. */
  async function newTenant(id = `t-${randomUUID()}`) {
    const call = (method, path, body) => api(method, `tenants/${id}/${path}`, body);
    const tenant = {
      id,
      call,
      received: [],
      answer: () => [200, "ok"],
      url: await listen(async (request, response) => {
        const arrival = { path: request.url, headers: request.headers, body: await buffer(request) };
        tenant.received.push(arrival);
        const [status, text, headers] = await tenant.answer(arrival);
        response.writeHead(status, headers).end(text);
      }),
      webhook: (fields) => call("POST", "webhooks", { url: `${tenant.url}/hook`, events: ["*"], ...fields }),
      publish: (event, data = "{}", fields = {}) =>
        call("POST", "events", `${JSON.stringify({ event, ...fields }).slice(0, -1)},"data":${data}}`),
      link: async (options = {}) => (await call("POST", "portal-links", options)).url,
      /** Waits until this many deliveries have ended an attempt. */
      attempted: (count) =>
        eventually(async () => {
          const { items } = await call("GET", "deliveries?limit=100");
          return items.filter((delivery) => delivery.attempts).length >= count && items;
        }),
    };
    return tenant;
  }
  return { origin, api, newTenant };
}

/** Every test also fails on a script error, a policy violation, a cookie or a request that leaves loopback. */
export async function startBrowser() {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic"],
  });
  after(() => browser.close());
  const faults = [];
  afterEach(async () => {
    for (const context of browser.contexts()) {
      faults.push(...(await context.cookies()));
      await context.close();
    }
    assert.deepEqual(faults.splice(0), []);
  });

  /** Opens a URL in a fresh profile. `page.changes` lists the requests that were not reads. */
  return async function open(url, options = {}) {
    const context = await browser.newContext({ locale: "en-US", timezoneId: "Asia/Tokyo", ...options });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    page.changes = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => {
      const text = message.text();
      if (/Content.Security.Policy|Trusted/.test(text) && !text.includes("frame-ancestors"))
        faults.push(text);
    });
    page.on("request", (request) => {
      if (!request.url().startsWith("http://127.0.0.1:")) faults.push(request.url());
      if (request.method() !== "GET") page.changes.push(`${request.method()} ${request.postData()}`);
    });
    await page.goto(url);
    return page;
  };
}

export const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const follow = (page, name) => page.getByRole("link", { name, exact: true }).first().click();
export const shows = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();
export const rows = (page, count) =>
  eventually(async () => (await page.locator("tbody tr").count()) === count);

/** Presses the dialog's button, and waits for that dialog to close. */
export async function confirm(page, name) {
  const dialog = await page.getByRole("dialog").elementHandle();
  await press(page.getByRole("dialog"), name);
  await dialog.waitForElementState("hidden");
}
