// GitHub's description of its webhooks, through `hookwell catalog import` and back out through Svix's SDK.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { Svix } from "svix-2";

const { HOOKWELL_TEST_URL: serverUrl, HOOKWELL_TEST_KEY, HOOKWELL_BINARY = "target/debug/hookwell" } = process.env;
const file = fileURLToPath(new URL("node_modules/@octokit/openapi-webhooks/generated/api.github.com.json", import.meta.url));

test("every one of GitHub's webhooks is listed, and its schema enforced", { timeout: 600_000 }, async (t) => {
  const names = Object.keys(JSON.parse(readFileSync(file)).webhooks);
  const flags = ["--json", "--server", serverUrl, "--key", HOOKWELL_TEST_KEY];
  const imported = JSON.parse(execFileSync(HOOKWELL_BINARY, ["catalog", "import", file, ...flags]));
  assert.deepEqual(imported, { created: names, replaced: [], invalidExamples: [] });

  const svix = new Svix(HOOKWELL_TEST_KEY, { serverUrl: new URL(serverUrl).origin });
  t.after(() => Promise.all(names.map((name) => svix.eventType.delete(name, { expunge: true }))));
  for (const name of names) {
    const { description, schemas } = await svix.eventType.get(name);
    assert.ok(description && schemas[1] && !JSON.stringify(schemas).includes("#/components"), name);
  }

  const { id } = await svix.application.create({ name: "Octocat" });
  const publish = (payload) => svix.message.create(id, { eventType: "ping", payload });
  await publish({ zen: "Keep it simple." });
  await assert.rejects(publish({ sender: { login: 5 } }), (error) => /sender/.test(error.body.detail[0].loc));
});
