// `hookwell import svix`, from a stand-in for Svix that pages, throttles, and has what does not carry over.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";

import { Svix } from "svix-2";

const { HOOKWELL_TEST_URL, HOOKWELL_TEST_KEY, HOOKWELL_BINARY = "target/debug/hookwell" } = process.env;
const hookwell = new Svix(HOOKWELL_TEST_KEY, { serverUrl: new URL(HOOKWELL_TEST_URL).origin });

const id = (prefix, number) => `${prefix}_${String(number).padStart(27, "0")}`;
const secretOf = (endpoint) => `whsec_${Buffer.from(endpoint).toString("base64")}`;
const [ACME, PLAIN, MAIN, SPARE] = [id("app", 1), id("app", 2), id("ep", 1), id("ep", 2)];
const endpoint = (id, fields) => ({ id, url: "http://127.0.0.1:9/", description: "", metadata: {}, ...fields });

/** What the stand-in answers, by path. */
const svix = {
  app: [
    { id: ACME, uid: "moved", name: "Acme", rateLimit: 7, metadata: { plan: "pro" } },
    { id: PLAIN, name: "No uid", metadata: {} },
  ],
  "event-type": [
    { name: "moved.old", description: "Old", archived: true },
    { name: "moved.beta", description: "Beta", featureFlags: ["beta"], schemas: { 1: { required: ["id"] } } },
  ],
  [`app/${ACME}/endpoint`]: [
    endpoint(MAIN, { uid: "main", filterTypes: ["moved.old", "moved.expunged"], channels: ["eu"] }),
    endpoint(SPARE, { description: "Two\nlines", disabled: true }),
  ],
  [`app/${PLAIN}/endpoint`]: [],
  [`app/${ACME}/endpoint/${MAIN}/headers`]: { headers: { "X-A": "1" }, sensitive: ["Authorization"] },
  [`app/${ACME}/endpoint/${SPARE}/transformation`]: { enabled: true, code: "" },
};
const throttled = [];

function answer({ url, headers }) {
  const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
  const path = pathname.replace("/api/v1/", "");
  if (headers.authorization !== "Bearer svix-token") return [401, { code: "authentication_failed", detail: "" }];
  if (path === "event-type" && throttled.push(Date.now()) === 1) return [429, { code: "rate_limit", detail: "" }];
  if (Array.isArray(svix[path])) {
    const at = Number(searchParams.get("iterator"));
    return [200, { data: svix[path].slice(at, at + 1), iterator: `${at + 1}`, done: at + 1 >= svix[path].length }];
  }
  const [part, owner] = path.split("/").reverse();
  const found = svix[path] ?? { secret: { key: secretOf(owner ?? "") }, headers: { headers: {}, sensitive: [] } }[part];
  return found ? [200, found] : [404, { code: "not_found", detail: "" }];
}

const server = createServer((request, response) => {
  const [status, body] = answer(request);
  response.writeHead(status, status === 429 ? { "retry-after": "1" } : {}).end(JSON.stringify(body));
});
before(() => once(server.listen(0, "127.0.0.1"), "listening"));
after(() => server.close().closeAllConnections());

function run(flags = [], token = "svix-token") {
  const source = ["--url", `http://127.0.0.1:${server.address().port}/api/v1/`, "--token", token];
  const all = ["import", "svix", ...source, "--server", HOOKWELL_TEST_URL, "--key", HOOKWELL_TEST_KEY, ...flags];
  return new Promise((done) => execFile(HOOKWELL_BINARY, all, (error, out, err) => done({ ok: !error, out, err })));
}

test("a wrong token is named as Svix's", async () => {
  const { ok, out, err } = await run([], "wrong");
  assert.deepEqual([ok, out], [false, ""]);
  assert.match(err, /Svix at .* refuses the token/);
});

test("a dry run waits out a 429, says what will not carry over, and changes nothing", async () => {
  const { ok, out, err } = await run(["--dry-run"]);
  assert.ok(ok, err);
  assert.ok(throttled[1] - throttled[0] >= 1000);
  assert.match(out, /2 applications: 2 new.*\n2 event types: 2 new.*\n2 endpoints: 2 new/);
  assert.match(out, new RegExp(`Transformations.*\n  moved/${SPARE}`));
  assert.match(out, new RegExp(`headers' values.*\n  moved/${MAIN} Authorization`));
  assert.match(out, /Feature flags.*\n {2}moved.beta/);
  await assert.rejects(hookwell.application.get(ACME), { code: 404 });
  await assert.rejects(hookwell.eventType.get("moved.beta"), { code: 404 });
});

test("objects keep their ids, secrets and headers", async () => {
  const { ok, out, err } = await run();
  assert.ok(ok, err);
  assert.ok(!(out + err).includes("whsec_"));
  const { uid, throttleRate, metadata } = await hookwell.application.get(ACME);
  assert.deepEqual([uid, throttleRate, metadata], ["moved", 7, { plan: "pro" }]);
  assert.equal((await hookwell.application.get(PLAIN)).uid, undefined);
  const [spare, main] = (await hookwell.endpoint.list("moved")).data;
  assert.deepEqual([main.id, main.uid, main.eventTypes, main.channels], [MAIN, "main", ["moved.old", "moved.expunged"], ["eu"]]);
  assert.deepEqual([spare.id, spare.disabled, spare.description], [SPARE, true, "Two\nlines"]);
  assert.equal((await hookwell.endpoint.getSecret(ACME, "main")).key, secretOf(MAIN));
  assert.deepEqual(await hookwell.endpoint.getHeaders(ACME, MAIN), { headers: { "X-A": "1" }, sensitive: [] });
  assert.equal((await hookwell.eventType.get("moved.old")).archived, true);
  await hookwell.message.create(ACME, { eventType: "moved.beta", payload: {} });
});

test("another run brings changes, keeps hidden headers, and deletes only with --prune", async () => {
  await hookwell.endpoint.patchHeaders(ACME, MAIN, { headers: { Authorization: "Bearer t" } });
  svix[`app/${ACME}/endpoint`] = [endpoint(MAIN, { description: "Edited" })];
  svix[`app/${ACME}/endpoint/${MAIN}/headers`].headers = {};
  svix.app.pop();
  const report = JSON.parse((await run(["--json"])).out);
  assert.deepEqual(report.endpoints, { created: 0, updated: 1, deleted: 0 });
  assert.deepEqual(Object.entries(report.notes).find(([note]) => note.includes("--prune"))[1], [PLAIN, `moved/${SPARE}`]);
  assert.deepEqual((await hookwell.endpoint.list(ACME)).data.map((it) => it.description), ["Two\nlines", "Edited"]);
  assert.deepEqual(await hookwell.endpoint.getHeaders(ACME, MAIN), { headers: {}, sensitive: ["Authorization"] });

  assert.match((await run(["--prune", "--dry-run"])).out, /1 endpoint: .* 1 deleted/);
  await hookwell.endpoint.get(ACME, SPARE);
  assert.ok((await run(["--prune"])).ok);
  await assert.rejects(hookwell.endpoint.get(ACME, SPARE), { code: 404 });
  await assert.rejects(hookwell.application.get(PLAIN), { code: 404 });
});

test("what Hookwell refuses is named, and the rest is copied", async () => {
  svix.app.push({ id: PLAIN, uid: "-dash", name: "Odd", metadata: {} });
  svix[`app/${ACME}/endpoint`].unshift(endpoint(SPARE, { url: "ftp://127.0.0.1/" }), endpoint(id("ep", 3)));
  for (const flags of [["--dry-run"], []]) {
    const { ok, out, err } = await run(flags);
    assert.ok(!ok && err.includes("2 objects refused"), err);
    assert.match(out, /\n {2}-dash: uid: /);
    assert.match(out, new RegExp(`moved/${SPARE}: url: `));
    assert.match(out, /2 endpoints: 1 new/);
  }
});

test("a dry run of --prune knows which uids it would free", async () => {
  svix.app = svix.app.filter((it) => it.id === ACME);
  svix[`app/${ACME}/endpoint`] = [endpoint(id("ep", 4), { uid: "again" })];
  assert.ok((await run(["--prune"])).ok);
  svix[`app/${ACME}/endpoint`] = [endpoint(id("ep", 5), { uid: "again" })];
  const dry = await run(["--prune", "--dry-run", "--json"]);
  assert.ok(dry.ok, dry.out);
  assert.deepEqual(JSON.parse(dry.out).endpoints, JSON.parse((await run(["--prune", "--json"])).out).endpoints);
});

test("a tenant that was here first is named, and --prune erases none that has events", async () => {
  const headers = { authorization: `Bearer ${HOOKWELL_TEST_KEY}` };
  const url = new URL("/v1/tenants/first/events", HOOKWELL_TEST_URL);
  assert.ok((await fetch(url, { method: "POST", headers, body: '{"event":"a","data":{}}' })).ok);
  svix.app.push({ id: id("app", 3), uid: "first", name: "First", metadata: {} });
  svix[`app/${id("app", 3)}/endpoint`] = [];
  assert.match((await run()).out, /were here already.*\n {2}first/);
  svix.app.pop();
  assert.match((await run(["--prune"])).out, new RegExp(`are kept.*\n  ${id("app", 3)}`));
  assert.equal((await hookwell.message.list("first")).data.length, 1);
});

test("--prune refuses a Svix that has none of the applications", async () => {
  svix.app = [];
  const { ok, err } = await run(["--prune"]);
  assert.ok(!ok && err.includes("would delete them all"), err);
  assert.equal((await hookwell.application.get(ACME)).uid, "moved");
});
