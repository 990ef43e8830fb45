// Every operation that Svix's Node SDK and its open server both have, against the server that tests/steps/svix starts.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { EventEmitter, on, once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import * as one from "svix-1";
import * as two from "svix-2";

const { HOOKWELL_TEST_URL: serverUrl, HOOKWELL_TEST_KEY } = process.env;
// Without a URL, the SDKs call Svix's cloud.
assert.match(serverUrl, /^http:\/\/127\.0\.0\.1:/);

const SECRET = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX";
const options = { timeout: 120_000 };
const unique = () => randomUUID().replaceAll("-", "");
const ids = (page) => page.data.map(({ id }) => id);

/** Each SDK, with the names that differ between them. */
const SDKS = {
  "1.x": { sdk: one, upsert: "update", setHeaders: "updateHeaders", types: "filterTypes" },
  "2.x": { sdk: two, upsert: "upsert", setHeaders: "setHeaders", types: "eventTypes" },
};

async function listen(t) {
  const arrived = new EventEmitter();
  const arrivals = on(arrived, "request");
  const receiver = { status: 200, next: async () => (await arrivals.next()).value[0] };
  const server = createServer(async (request, response) => {
    const body = await text(request);
    response.writeHead(receiver.status).end("thanks");
    arrived.emit("request", { headers: request.headers, body });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return Object.assign(receiver, { url: `http://127.0.0.1:${server.address().port}/` });
}

/** An attempt is recorded just after its request has been answered. */
async function pageOf(count, list) {
  for (let tries = 0; tries < 600; tries++, await sleep(100)) {
    const page = await list();
    if (page.data.length >= count) return page;
  }
  assert.fail(`the list never had ${count} rows`);
}

for (const [version, { sdk, upsert, setHeaders, types }] of Object.entries(SDKS)) {
  const svix = new sdk.Svix(HOOKWELL_TEST_KEY, { serverUrl });

  async function subscribe(t, fields = {}) {
    const [receiver, app] = [await listen(t), await svix.application.create({ name: "Acme", uid: unique() })];
    t.after(() => svix.application.delete(app.id));
    const endpoint = await svix.endpoint.create(app.uid, { url: receiver.url, uid: "main", ...fields });
    return { receiver, app: app.id, endpoint };
  }

  describe(`svix ${version}`, () => {
    test("applications", options, async () => {
      await svix.health.get();
      const fields = { name: "Acme", uid: unique(), throttleRate: 9, metadata: { plan: "pro" } };
      const idempotencyKey = unique();
      const made = await svix.application.create(fields, { idempotencyKey });
      assert.deepEqual(await svix.application.create(fields, { idempotencyKey }), made);
      assert.deepEqual(await svix.application.getOrCreate(fields), made);
      assert.deepEqual(await svix.application.get(made.id), { ...made, ...fields });
      await assert.rejects(svix.application.create(fields), (e) => e.code === 409 && e.body.code === "conflict");
      await assert.rejects(svix.application.create({ name: "" }), (e) => e.code === 422 && e.body.detail[0].loc[1] === "name");

      assert.equal((await svix.application.patch(fields.uid, { name: "Patched" })).throttleRate, 9);
      assert.deepEqual((await svix.application[upsert](made.id, { name: "Put", uid: fields.uid })).metadata, {});
      const newer = await svix.application.create({ name: "Newer" });
      const list = (iterator) => svix.application.list({ limit: 1, order: "descending", iterator });
      const first = await list();
      const second = await list(first.iterator);
      assert.deepEqual([first, second, await list(second.prevIterator)].flatMap(ids), [newer.id, made.id, newer.id]);

      for (const { id } of [made, newer]) await svix.application.delete(id);
      await assert.rejects(svix.application.get(made.id), (e) => e.code === 404 && e.body.code === "not_found");
    });

    test("event types", options, async () => {
      const [name, schemas] = [`user.${unique()}`, { 1: { type: "object" } }];
      const made = await svix.eventType.create({ name, description: "Made", schemas });
      assert.deepEqual(await svix.eventType.get(name), { ...made, schemas });
      assert.equal((await svix.eventType[upsert](name, { description: "Put", schemas })).description, "Put");
      assert.equal((await svix.eventType.patch(name, { deprecated: true })).deprecated, true);
      await svix.eventType.delete(name);
      const listed = async (query) => (await svix.eventType.list(query)).data.find((it) => it.name === name);
      assert.equal(await listed({}), undefined);
      assert.deepEqual((await listed({ includeArchived: true, withContent: true })).schemas, schemas);
      await svix.eventType.delete(name, { expunge: true });
      await assert.rejects(svix.eventType.get(name), { code: 404 });
    });

    test("endpoints and their headers", options, async (t) => {
      const { name } = await svix.eventType.create({ name: `user.${unique()}`, description: "" });
      const fields = { [types]: [name], channels: ["eu"], description: "Main", throttleRate: 5, metadata: { a: "b" } };
      const { app, endpoint } = await subscribe(t, { ...fields, headers: { "X-First": "1" } });
      assert.deepEqual(await svix.endpoint.get(app, "main"), { ...endpoint, ...fields });
      assert.deepEqual(ids(await svix.endpoint.list(app)), [endpoint.id]);
      assert.deepEqual((await svix.endpoint.patch(app, endpoint.id, { disabled: true }))[types], [name]);
      assert.equal((await svix.endpoint[upsert](app, "main", { url: endpoint.url, uid: "main" })).disabled, false);

      assert.deepEqual((await svix.endpoint.getHeaders(app, "main")).headers, { "X-First": "1" });
      await svix.endpoint[setHeaders](app, "main", { headers: { Authorization: "Bearer t", "X-A": "1" } });
      await svix.endpoint.patchHeaders(app, "main", { headers: { "X-B": "2" }, deleteHeaders: ["X-A"] });
      assert.deepEqual(await svix.endpoint.getHeaders(app, "main"), { headers: { "X-B": "2" }, sensitive: ["Authorization"] });
      await svix.endpoint.delete(app, "main");
      await assert.rejects(svix.endpoint.get(app, endpoint.id), { code: 404 });
    });

    test("its verifier accepts deliveries, through a rotation", options, async (t) => {
      const { app, receiver } = await subscribe(t, { secret: SECRET });
      assert.equal((await svix.endpoint.getSecret(app, "main")).key, SECRET);
      const rotated = await svix.endpoint.rotateSecret(app, "main", {});
      const { key } = await svix.endpoint.getSecret(app, "main");
      if (sdk === two) assert.equal(rotated.key, key);

      const payload = { text: "🦀 é", nested: [1.5, null] };
      const sent = await svix.message.create(app, { eventType: "user.created", payload });
      const { headers, body } = await receiver.next();
      assert.deepEqual([headers["svix-id"], JSON.parse(body)], [sent.id, payload]);
      for (const prefix of ["svix-", "webhook-"]) {
        const only = Object.fromEntries(Object.entries(headers).filter(([name]) => name.startsWith(prefix)));
        for (const secret of [SECRET, key]) new sdk.Webhook(secret).verify(body, only);
        assert.throws(() => new sdk.Webhook(key).verify(`${body} `, only), /signature/);
      }
      await svix.message.create(app, sdk.messageInRaw("user.created", '{"a":  1.50}', "application/json"));
      assert.equal((await receiver.next()).body, '{"a":  1.50}');
    });

    test("messages and attempts", options, async (t) => {
      const { app, endpoint, receiver } = await subscribe(t);
      const [since, withContent] = [new Date(Date.now() - 60_000), true];
      const fields = { eventType: "user.created", eventId: "first", channels: ["eu"], payload: { n: 1 } };
      receiver.status = 500;
      const sent = await svix.message.create(app, fields, { withContent });
      assert.deepEqual(await svix.message.get(app, "first", { withContent }), { ...sent, ...fields });
      const filter = { eventTypes: ["user.created", "other"], channel: "eu", after: since };
      assert.deepEqual(ids(await svix.message.list(app, filter)), [sent.id]);

      const attempts = svix.messageAttempt;
      const [failure] = (await pageOf(1, () => attempts.listByMsg(app, sent.id, { ...filter, withContent }))).data;
      assert.deepEqual([failure.status, failure.responseStatusCode, failure.response], [2, 500, "thanks"]);
      assert.deepEqual(await attempts.get(app, sent.id, failure.id), failure);
      receiver.status = 200;
      assert.equal((await svix.endpoint.recover(app, "main", { since })).task, "endpoint.recover");
      const successes = () => attempts.listByEndpoint(app, "main", { status: 0, statusCodeClass: 200 });
      await pageOf(1, successes);
      await attempts.resend(app, sent.id, endpoint.id);
      assert.equal((await pageOf(2, successes)).data[0].triggerType, 1);
      assert.equal((await svix.endpoint.getStats(app, "main", { since })).success, 2);
      assert.deepEqual(ids(await attempts.listAttemptedMessages(app, "main", { status: 0 })), [sent.id]);
      assert.deepEqual(ids(await attempts.listAttemptedDestinations(app, sent.id)), [endpoint.id]);

      await attempts.expungeContent(app, sent.id, failure.id);
      assert.equal((await attempts.get(app, sent.id, failure.id)).response, "EXPUNGED");
      await svix.message.expungeContent(app, sent.id);
      assert.deepEqual((await svix.message.get(app, sent.id, { withContent })).payload, { expired: true });
    });

    test("an example", options, async (t) => {
      const { app, receiver } = await subscribe(t);
      const schemas = { 1: { examples: [{ n: 7 }] } };
      const { name } = await svix.eventType.create({ name: `user.${unique()}`, description: "", schemas });
      const sent = await svix.endpoint.sendExample(app, "main", { eventType: name });
      const { headers, body } = await receiver.next();
      assert.deepEqual([headers["svix-id"], body], [sent.id, '{"n":7}']);
    });

    test("portal access", options, async () => {
      const uid = unique();
      const { url, token } = await svix.authentication.appPortalAccess(uid, { application: { name: "New", uid } });
      assert.match(await (await fetch(url)).text(), /<html/);
      const visitor = new sdk.Svix(token, { serverUrl });
      assert.deepEqual((await visitor.endpoint.list(uid)).data, []);
      await assert.rejects(visitor.application.list(), { code: 403 });
      await visitor.authentication.logout();
      await assert.rejects(visitor.endpoint.list(uid), { code: 401 });
      if (sdk === one) assert.match((await svix.authentication.dashboardAccess(uid)).url, /\/portal#token=/);
    });
  });
}
