// The verification code on screen is run, as it stands, against real deliveries.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { follow, press, shows, startBrowser, startServer } from "./harness.js";

const { api, newTenant } = await startServer();
const open = await startBrowser();

const CUSTOM = {
  "custom-sha512": {
    body: { id: "{eventId}", meta: [{ number: "{seq}" }], object: "{data}" },
    headers: { "X-Proof": 'a.b (x/y) "{timestampMs}"|{signature}$', "X-Try": "n={attempt};{deliveryId}" },
    signature: {
      algorithm: "hmac-sha512",
      content: '`$\\"{tenant}\n{webhookId}:{eventId}:{seq}:{attempt}:{deliveryId}:{timestampMs}:{body}',
      encoding: "base64",
    },
  },
  "custom-sha1": {
    body: "{data}",
    headers: { "X-Signature": "{timestamp}{signature}" },
    signature: { algorithm: "hmac-sha1", content: "{body}{timestamp}", encoding: "hex" },
  },
};
for (const [name, profile] of Object.entries(CUSTOM)) await api("PUT", `profiles/${name}`, profile);
const profiles = (await api("GET", "profiles?limit=100")).items;
assert.ok(profiles.length >= 10);

/** Each runs `verify` on every case, with the clock at `now`, and gives the event or null. */
const RUNNERS = {
  "Node.js": (code) => [
    process.execPath,
    "--input-type=module",
    "--eval",
    `${code}
const results = JSON.parse(process.argv[1]).map(({ body, headers, key, now }) => {
  Date.now = () => now * 1000;
  try { return verify(Buffer.from(body), headers, key); } catch { return null; }
});
console.log(JSON.stringify(results));`,
  ],
  Python: (code) => [
    process.env.PYTHON ?? "python3",
    "-c",
    `${code}
import sys, time
def run(body, headers, key, now):
    time.time = lambda: now
    try:
        return verify(body.encode(), headers, key)
    except ValueError:
        return None
print(json.dumps([run(**case) for case in json.loads(sys.argv[1])]))`,
  ],
};

// A chat service checks no signature.
for (const { name, signature } of profiles.filter(({ chat }) => !chat)) {
  test(`${name}: the code accepts a real delivery, and nothing else`, async () => {
    const tenant = await newTenant();
    const keyOf = ({ publicKey, secret }) => publicKey ?? secret;
    const webhook = await tenant.webhook({ name: "Orders", profile: name });
    const stranger = await tenant.webhook({ profile: name, events: [] });
    const deliver = async (count) => {
      await tenant.publish("order.paid", '{"total": 2.50,  "note": "🦀"}', { eventId: `order #${count}` });
      await tenant.attempted(count);
      const { body, headers } = tenant.received.at(-1);
      return { body: `${body}`, headers, now: Date.now() / 1000 };
    };
    const real = { ...(await deliver(1)), key: keyOf(webhook) };
    const newKey = keyOf(await tenant.call("POST", `webhooks/${webhook.id}/rotate-secret`));
    const rotated = await deliver(2);
    const timeless = !signature.content.includes("{timestamp");
    const cases = {
      real: [real, true],
      "new key in a rotation": [{ ...rotated, key: newKey }, true],
      "old key in a rotation": [{ ...rotated, key: real.key }, Boolean(signature.separator)],
      "another key": [{ ...real, key: keyOf(stranger) }, false],
      "changed body": [{ ...real, body: real.body.replace("2.50", "2.5") }, false],
      "no headers": [{ ...real, headers: {} }, false],
      "replayed later": [{ ...real, now: real.now + 400 }, timeless],
      "from the future": [{ ...real, now: real.now - 400 }, timeless],
    };

    const page = await open(await tenant.link());
    await follow(page, "Orders");
    await press(page, "Verify signatures");
    for (const [language, runner] of Object.entries(RUNNERS)) {
      await press(page, language);
      const [program, ...flags] = runner(await page.locator("dialog pre").textContent());
      const inputs = JSON.stringify(Object.values(cases).map(([input]) => input));
      const results = JSON.parse(execFileSync(program, [...flags, inputs]));
      for (const [index, [label, [input, accepted]]] of Object.entries(cases).entries()) {
        assert.deepEqual(results[index], accepted ? JSON.parse(input.body) : null, `${language}: ${label}`);
      }
    }
  });
}

test("a format that signs something it never sends gets an explanation, not wrong code", async () => {
  await api("PUT", "profiles/opaque", {
    headers: { "X-Signature": "{signature}" },
    signature: { algorithm: "hmac-sha256", content: "{deliveryId}.{body}", encoding: "hex" },
  });
  const tenant = await newTenant();
  await tenant.webhook({ name: "Orders", profile: "opaque" });
  const page = await open(await tenant.link());
  await follow(page, "Orders");
  await press(page, "Verify signatures");
  await shows(page, "This format signs {deliveryId}");
});
