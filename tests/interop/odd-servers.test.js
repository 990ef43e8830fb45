// Hookwell beside curl, on each of the odd servers.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { REACHED, REFUSED, UNREADABLE, start } from "./odd-servers.js";
import { newTenant } from "./subscribe.js";

/** The status of each request, or 0 where curl read none. */
function curl(url, { tls, client, requests = 1 }) {
  const trust = tls ? ["--cacert", tls.file] : [];
  const identity = client ? ["--cert", client.file, "--key", client.file.replace(/cert$/, "key")] : [];
  const urls = Array.from({ length: requests }, () => [url, "--output", "/dev/null"]).flat();
  const flags = ["--disable", "--silent", "--noproxy", "*", "--max-time", "30", "--write-out", "%{http_code} "];
  return new Promise((resolve, reject) =>
    execFile("curl", [...flags, "--data", "{}", ...trust, ...identity, ...urls], (error, output) =>
      error?.code === "ENOENT" ? reject(error) : resolve(output.trim().split(" ").map(Number)),
    ),
  );
}

/** The delivery of each request, which gets one attempt. */
async function hookwell(url, { tls, client, requests = 1 }) {
  const call = newTenant();
  const settings = { trust: tls?.cert, clientCertificate: client?.cert, clientKey: client?.key };
  await call("PUT", "/webhooks/odd", JSON.stringify({ url, tls: settings }));
  const deliveries = [];
  while (deliveries.length < requests) {
    let { delivery } = await call("POST", "/webhooks/odd/test");
    for (; delivery.status === "pending"; await sleep(10)) delivery = await call("GET", `/deliveries/${delivery.id}`);
    deliveries.push(delivery);
  }
  return deliveries;
}

for (const [name, odd] of Object.entries(REACHED)) {
  test(`reaches ${name}`, async (t) => {
    const server = await start(t, odd);
    const all = Array(odd.requests ?? 1).fill(200);
    const deliveries = await hookwell(server.url, odd);
    assert.deepEqual(deliveries.map((it) => it.lastError ?? it.lastStatusCode), all);
    assert.equal(server.answered, all.length);
    // Its versions differ on the worst of these, and Hookwell may read more than it does.
    const ofCurl = await curl(server.url, odd);
    assert.ok(ofCurl.every((status) => status === 200 || status === 0), `curl read ${ofCurl}`);
    if (ofCurl.includes(0)) t.diagnostic("curl reads no status");
  });
}

for (const [name, [odd, words]] of Object.entries(REFUSED)) {
  test(`refuses ${name}, as curl does`, async (t) => {
    const server = await start(t, odd);
    const [delivery] = await hookwell(server.url, odd);
    assert.match(delivery.lastError, new RegExp(words));
    assert.ok(server.answered <= 1);
    assert.deepEqual(await curl(server.url, odd), [0]);
  });
}

for (const [name, odd] of Object.entries(UNREADABLE)) {
  test(`says that it cannot read ${name}`, async (t) => {
    const server = await start(t, odd);
    const [delivery] = await hookwell(server.url, odd);
    assert.match(delivery.lastError, /not valid HTTP|closed the connection/);
    t.diagnostic(`curl read ${await curl(server.url, odd)}`);
  });
}
