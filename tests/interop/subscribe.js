// A new tenant with one webhook on the server that tests/steps/interop starts, and its receiver.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { EventEmitter, on, once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const { HOOKWELL_TEST_URL, HOOKWELL_TEST_KEY, GITHUB_EXAMPLES } = process.env;

/** GitHub's example payloads. Their spacing varies, so that re-serializing would show. */
export const payloads = JSON.parse(readFileSync(GITHUB_EXAMPLES))
  .flatMap(({ name, examples }) => examples.map((example) => ({ event: name, example })))
  .map(({ event, example }, n) => ({ event, eventId: `example-${n}`, data: JSON.stringify(example, null, n % 3) }));

/** Returns the function that calls its routes. */
export function newTenant() {
  const tenant = randomUUID();
  return async function call(method, path, body) {
    const headers = { authorization: `Bearer ${HOOKWELL_TEST_KEY}` };
    const response = await fetch(`${HOOKWELL_TEST_URL}/v1/tenants/${tenant}${path}`, { method, headers, body });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  };
}

export async function subscribe(t, fields) {
  const arrived = new EventEmitter();
  const arrivals = on(arrived, "request");
  const receiver = createServer(async (request, response) => {
    const body = await buffer(request);
    response.writeHead(204).end();
    arrived.emit("request", { headers: request.headers, body });
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");

  const call = newTenant();
  const url = `http://127.0.0.1:${receiver.address().port}/`;
  const webhook = await call("POST", "/webhooks", JSON.stringify({ url, ...fields }));
  t.after(() => call("DELETE", `/webhooks/${webhook.id}`).finally(() => receiver.close().closeAllConnections()));

  return {
    webhook,
    rotate: (options = {}) => call("POST", `/webhooks/${webhook.id}/rotate-secret`, JSON.stringify(options)),
    /** Publishes events, and waits for as many requests. */
    async deliver(events) {
      const published = [];
      for (const { event, eventId, data } of events) {
        published.push(await call("POST", "/events", `{"event":"${event}","eventId":"${eventId}","data":${data}}`));
      }
      const requests = [];
      while (requests.length < events.length) requests.push((await arrivals.next()).value[0]);
      return { published, requests };
    },
  };
}
