// The chat and CloudEvents profiles, judged by those products' own libraries and documented limits.

import assert from "node:assert/strict";
import { test } from "node:test";

import { EmbedBuilder, embedLength } from "@discordjs/builders";
import adaptiveCards from "adaptivecards/dist/adaptivecards.js";
import { CloudEvent, HTTP } from "cloudevents";
import MarkdownIt from "markdown-it";
import { Webhook } from "standardwebhooks";

import { payloads, subscribe } from "./subscribe.js";
import { typeCheck } from "./type-check.js";

const HOSTILE = [
  "<!channel> <@U123> <!subteam^S1> <@&456> @everyone x@here <at>Ada</at> {{DATE(2027-01-01T00:00:00Z)}}",
  "*a* _b_ __c__ ~~d~~ ||e|| `f` ```g``` [bank](https://example.com) ![](https://example.com/i.png) <b>\\*",
  "\n# title\n> quote\n- item\n+ item\n1. item\n---\n===\n-# small",
  "&".repeat(5000),
  "🦀".repeat(5000),
  "\u0001*".repeat(100_000),
];
const ODD = [...HOSTILE.flatMap((text) => [text, { [text.slice(0, 100)]: text }]), "", " ", {}, [], null, 0];
const events = [
  ...payloads,
  ...ODD.map((data, n) => ({ event: `_odd_ ${"x".repeat(122)}`, eventId: `odd-${n}`, data: JSON.stringify(data) })),
];
const options = { timeout: 300_000 };

async function messages(t, profile) {
  const { requests } = await (await subscribe(t, { profile })).deliver(events);
  return requests.map(({ body }) => JSON.parse(body));
}

test("slack: blocks of plain text, within their limits", options, async (t) => {
  const all = await messages(t, "slack");
  for (const { text, blocks } of all) {
    const [header, section] = blocks.map((block) => block.text);
    assert.deepEqual([header.type, section.type], ["plain_text", "plain_text"]);
    assert.ok(header.text.length <= 150 && section.text.trim() && section.text.length <= 3000);
    assert.doesNotMatch(text + section.text, /[<>]|&(?!amp;|lt;|gt;)|@(everyone|here|channel)/);
  }
  const typed = `const messages: { text: string; blocks: KnownBlock[] }[] = ${JSON.stringify(all.slice(-20))};`;
  typeCheck({ "slack.ts": `import type { KnownBlock } from "@slack/types";\n${typed}` });
});

test("discord: an embed that mentions no one and holds no markup", options, async (t) => {
  const markdown = new MarkdownIt({ html: true });
  for (const { embeds, allowed_mentions } of await messages(t, "discord")) {
    const [{ title, description, timestamp }] = embeds;
    new EmbedBuilder().setTitle(title).setDescription(description).setTimestamp(new Date(timestamp));
    assert.ok(embedLength(embeds[0]) <= 6000);
    assert.deepEqual(allowed_mentions, { parse: [] });
    for (const text of [title, description]) {
      // Discord, unlike CommonMark, makes no code of indented lines.
      assert.doesNotMatch(markdown.render(text.replace(/^ +/gm, "")).replace(/<\/?p>|<br>/g, ""), /</, text);
      assert.doesNotMatch(text, /@(everyone|here)|<@[^\u200b]|(?<!\\)\|/);
    }
  }
});

test("teams: an Adaptive Card of text runs, which have no markup, under 28 KB", options, async (t) => {
  for (const message of await messages(t, "teams")) {
    const [{ contentType, content }] = message.attachments;
    assert.deepEqual([message.type, contentType], ["message", "application/vnd.microsoft.card.adaptive"]);
    const [card, context] = [new adaptiveCards.AdaptiveCard(), new adaptiveCards.SerializationContext()];
    card.parse(content, context);
    assert.deepEqual([context.eventCount, card.validateProperties().validationEvents], [0, []]);
    const runs = [0, 1].map((index) => card.getItemAt(index).getInlineAt(0));
    assert.ok(runs.every((run) => run instanceof adaptiveCards.TextRun && run.text && !run.text.includes("{{")));
    assert.ok(Buffer.byteLength(JSON.stringify(message)) < 28_000);
  }
});

test("cloudevents: valid for its SDK, and signed as Standard Webhooks", options, async (t) => {
  const { webhook, deliver } = await subscribe(t, { profile: "cloudevents" });
  for (const { headers, body } of (await deliver(events)).requests) {
    new Webhook(webhook.secret).verify(body, headers);
    const event = HTTP.toEvent({ headers, body: body.toString() });
    assert.ok(event instanceof CloudEvent && event.validate());
    const published = events.find(({ eventId }) => eventId === event.id);
    assert.equal(event.type, published.event);
    assert.deepEqual(JSON.parse(body).data, JSON.parse(published.data));
  }
});
