// A client that is generated from the OpenAPI document.

import { test } from "node:test";

import openapiTS, { astToString } from "openapi-typescript";

import { typeCheck } from "./type-check.js";

test("its types take every field of a webhook, and a webhook as it was read", { timeout: 120_000 }, async () => {
  const document = await (await fetch(`${process.env.HOOKWELL_TEST_URL}/v1/openapi.json`)).json();
  typeCheck({
    "api.ts": astToString(await openapiTS(document)),
    "use.ts": `
      import type { components } from "./api";
      type Schemas = components["schemas"];
      export const fields: Schemas["WebhookFields"] = {
        url: "https://example.com/hooks",
        filter: { "/currency": ["eur", "usd"], "/total": 5 },
        body: { "order.*": { text: "{data.id}" }, "*": "{data}" },
        metadata: { team: "billing" },
        oauth2: { tokenUrl: "https://example.com/token", clientId: "id", clientSecret: "secret" },
        tls: { trust: "" },
        aws: null,
      };
      export const sentBack = (read: Schemas["Webhook"]): Schemas["WebhookFields"] => read;
      export const preview: Schemas["PreviewRequest"] = { body: fields.body };
      // @ts-expect-error
      export const wrong: Schemas["WebhookFields"] = { channels: "eu" };`,
  });
});
