// The client against a scripted server, for the faults that a real one does not show on demand.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { Hookwell, RawJson } from "hookwell";

const EVENT = { event: "a.b", data: {} };
const json = (status, body, headers) => (response) => response.writeHead(status, headers).end(JSON.stringify(body));
const problem = (status, headers) => json(status, { code: `code_${status}`, detail: "the detail" }, headers);
const accepted = json(202, { seq: 1, events: [{ seq: 1 }] });
const hangUp = (response) => response.destroy();
const page = (seqs, next, rest) => json(200, { events: seqs.map((seq) => ({ seq })), next, more: false, ...rest });

async function scripted(t, script, options) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ url: request.url, headers: request.headers, body: await text(request), at: performance.now() });
    (script.shift() ?? problem(418))(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/`;
  return { client: new Hookwell({ url, key: "key\r\n", ...options }), requests };
}

async function seqs(entries, limit = Infinity) {
  const seen = [];
  for await (const { seq } of entries) if (seen.push(seq) >= limit) break;
  return seen;
}

test("retries repeat the same bytes, with the eventId made once", async (t) => {
  const { client, requests } = await scripted(t, [hangUp, json(502, "gateway"), accepted, problem(429), accepted]);
  assert.equal((await client.publish("a:b", EVENT)).seq, 1);
  assert.deepEqual(await client.publishBatch("a:b", [EVENT, EVENT]), [{ seq: 1 }]);

  const [single, batch] = [requests[0].body, requests[3].body];
  assert.deepEqual(
    requests.map(({ body }) => body),
    [single, single, single, batch, batch],
  );
  const ids = [JSON.parse(single), ...JSON.parse(batch).events].map(({ eventId }) => eventId);
  assert.equal(new Set(ids.filter(Boolean)).size, 3);
  const keys = requests.map(({ headers }) => headers["idempotency-key"]);
  assert.deepEqual(keys, [keys[0], keys[0], keys[0], keys[3], keys[3]]);
  assert.notEqual(keys[0], keys[3]);
  assert.equal(requests[0].url, "/v1/tenants/a%3Ab/events");
  assert.equal(requests[0].headers.authorization, "Bearer key");
});

test("waits out Retry-After", async (t) => {
  const { client, requests } = await scripted(t, [problem(503, { "retry-after": "1" }), accepted]);
  await client.publish("acme", EVENT);
  assert.ok(requests[1].at - requests[0].at >= 1000);
});

test("gives up with the ids to send again", async (t) => {
  const { client, requests } = await scripted(t, [problem(500), problem(500)], { maxRetries: 1 });
  const error = await client.publish("acme", EVENT).catch((error) => error);
  assert.deepEqual([error.status, error.code, error.message], [500, "code_500", "the detail"]);
  assert.deepEqual(error.eventIds, [JSON.parse(requests[1].body).eventId]);
});

for (const [name, answer, code] of [
  ["a 400", problem(400), "code_400"],
  ["a 409", problem(409), "code_409"],
  ["an hour's Retry-After", problem(429, { "retry-after": "3600" }), "code_429"],
  ["a redirect", json(302, {}, { location: "/elsewhere" }), "unexpected_response"],
  ["some other site's page", (response) => response.end("<html>"), "unexpected_response"],
]) {
  test(`fails at once on ${name}`, async (t) => {
    const { client, requests } = await scripted(t, [answer, accepted]);
    await assert.rejects(client.publish("acme", EVENT), { name: "HookwellError", code });
    assert.equal(requests.length, 1);
  });
}

test("a silent server is a timeout", async (t) => {
  const { client } = await scripted(t, [() => {}], { timeoutSeconds: 0.1, maxRetries: 0 });
  await assert.rejects(client.publish("acme", EVENT), { code: "network_error", status: undefined });
});

test("refuses what would publish something else than was meant", async (t) => {
  const { client, requests } = await scripted(t, []);
  assert.throws(() => new RawJson('1,"event":"other"'), SyntaxError);
  await assert.rejects(client.publish(undefined, EVENT), /tenant/);
  await assert.rejects(client.publish("acme", { event: "a.b" }), /data/);
  await assert.rejects(client.publish("acme", { event: "a.b", data: [new RawJson("1")] }), /whole of data/);
  assert.deepEqual(await client.publishBatch("acme", []), []);
  assert.deepEqual(requests, []);
  assert.throws(() => new Hookwell({ url: "localhost:8787", key: "key" }), /HOOKWELL_URL/);
  assert.throws(() => new Hookwell({ url: "http://127.0.0.1", key: "" }), /HOOKWELL_KEY/);
});

test("follows next through empty pages and faults", async (t) => {
  const script = [page([1], 5, { more: true }), page([], 9, { more: true }), hangUp, page([], 9), page([12], 12)];
  const { client, requests } = await scripted(t, script);
  assert.deepEqual(await seqs(client.events("acme", { follow: true, pollSeconds: 0 }), 2), [1, 12]);
  assert.deepEqual(
    requests.map(({ url }) => /since=(\d+)/.exec(url)[1]),
    ["0", "5", "9", "9", "9"],
  );
});

test("never skips expired events in silence", async (t) => {
  const gap = page([8], 8, { truncated: true });
  const { client } = await scripted(t, [gap, gap, gap, page([1], 1, { more: true }), gap]);
  assert.deepEqual(await seqs(client.events("acme")), [8]);
  assert.deepEqual(await seqs(client.events("acme", { since: 3, allowTruncated: true })), [8]);
  await assert.rejects(seqs(client.events("acme", { since: 3 })), { code: "truncated" });
  await assert.rejects(seqs(client.events("acme")), { code: "truncated" });
});

test("a signal ends the wait for new events", async (t) => {
  const { client } = await scripted(t, [page([], 0)]);
  const options = { follow: true, pollSeconds: 3600, signal: AbortSignal.timeout(200) };
  await assert.rejects(seqs(client.events("acme", options)), { name: "TimeoutError" });
});
