// An outage from start to end, on GitHub's example payloads: down, paused, mended and resumed.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { payloads } from "./subscribe.js";

const { HOOKWELL_TEST_URL, HOOKWELL_TEST_KEY } = process.env;
const tenant = randomUUID();

async function call(method, path, body) {
  const headers = { authorization: `Bearer ${HOOKWELL_TEST_KEY}` };
  const response = await fetch(`${HOOKWELL_TEST_URL}/v1/tenants/${tenant}${path}`, { method, headers, body });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${path}: ${response.status} ${text}`);
  return JSON.parse(text);
}

/** Until it is mended, it answers 503 and drops the connection by turns. */
async function startReceiver(t, id, ordered) {
  const receiver = { path: `/webhooks/${id}`, ordered, isMended: false, refused: 0, bodies: [] };
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    if (receiver.isMended) {
      receiver.bodies.push(body);
      response.writeHead(204).end();
    } else if (receiver.refused++ % 2) {
      response.destroy();
    } else {
      // A request that is dropped on a reused connection would be sent again at once.
      response.writeHead(503, { connection: "close" }).end();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}/`;
  await call("PUT", receiver.path, JSON.stringify({ url, ordered }));
  t.after(() => server.close().closeAllConnections());
  return receiver;
}

/** Returns the bodies that the events must make. */
async function publish(events) {
  const bodies = [];
  for (const { event, eventId, data } of events) {
    const { createdAt, seq } = await call("POST", "/events", `{"event":"${event}","eventId":"${eventId}","data":${data}}`);
    bodies.push(Buffer.from(`{"type":"${event}","timestamp":"${createdAt}","data":${data},"id":"${eventId}","seq":${seq}}`));
  }
  return bodies;
}

test("each payload arrives once after an outage, byte for byte and in order", { timeout: 300_000 }, async (t) => {
  async function until(holds) {
    while (!(await holds())) await sleep(50, undefined, { signal: t.signal });
  }
  const [ordered, unordered] = [await startReceiver(t, "ordered", true), await startReceiver(t, "unordered", false)];
  const receivers = [ordered, unordered];
  const half = Math.floor(payloads.length / 2);

  // Each waiting delivery fails twice, which puts its next retry minutes away.
  const expected = await publish(payloads.slice(0, half));
  await until(() => unordered.refused >= 2 * half && ordered.refused >= 2);
  for (const { path } of receivers) await call("PATCH", path, '{"paused":true}');

  expected.push(...(await publish(payloads.slice(half))));
  assert.equal(expected.length, 329);
  for (const receiver of receivers) {
    receiver.isMended = true;
    await until(async () => (await call("GET", receiver.path)).waiting === expected.length);
    assert.equal((await call("GET", receiver.path)).state, "paused");
  }
  assert.deepEqual([ordered.refused, unordered.refused], [2, 2 * half], "a paused webhook was called");
  assert.deepEqual([ordered.bodies, unordered.bodies], [[], []], "a paused webhook was called");

  for (const { path } of receivers) {
    const { job } = await call("POST", `${path}/resume`);
    await until(async () => (await call("GET", `/jobs/${job.id}`)).status === "done");
  }
  await until(async () => (await call("GET", "/deliveries?status=pending")).items.length === 0);

  assert.deepEqual(ordered.bodies, expected);
  assert.deepEqual(unordered.bodies.toSorted(Buffer.compare), expected.toSorted(Buffer.compare));
  assert.deepEqual((await call("GET", "/deliveries?status=failed")).items, []);
  for (const { path } of receivers) assert.equal((await call("GET", path)).state, "healthy");
});
