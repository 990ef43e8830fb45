// The list of webhooks.

/** @import { Page, Webhook } from "../types.js" */
import { allWebhooks, listPage, mayChange, own } from "../api.js";
import { addressOf } from "../forms/receiver.js";
import { addWebhook } from "../forms/webhook.js";
import { href } from "../router.js";
import { fill, h } from "../ui/dom.js";
import { healthBadge, outcomeStrip } from "../ui/health.js";
import { table } from "../ui/table.js";
import { waitingCount } from "../ui/waiting.js";
import { button, emptyState, muted, pageHeader } from "../ui/widgets.js";

/** @param {Webhook} webhook */
export const titleOf = (webhook) => webhook.name || addressOf(webhook);

/** @param {string[]} patterns @param {number} [most] */
export function patternList(patterns, most = Infinity) {
  if (!patterns.length) return muted("No events");
  if (patterns.includes("*")) return "All events";
  const chips = patterns.slice(0, most).map((pattern) => h("code", { className: "chip" }, pattern));
  return h(
    "div",
    { className: "chips" },
    chips,
    patterns.length > most && muted(`+${patterns.length - most} more`),
  );
}

/** Loads once it scrolls into view, since a tenant can have a hundred webhooks. @param {Webhook} webhook */
function recentOutcomes({ id }) {
  const cell = h("div", { className: "recent" });
  const observer = new IntersectionObserver(async (entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    observer.disconnect();
    const page = await listPage(own(`webhooks/${id}/deliveries`), { limit: 24 }).catch(() => null);
    fill(cell, page ? outcomeStrip(page.items) : muted("Unavailable"));
  });
  observer.observe(cell);
  return cell;
}

/** @type {Page} */
export async function webhooksPage() {
  const webhooks = await allWebhooks();
  const add = mayChange() && button("Add webhook", addWebhook, { look: "primary", sign: "plus" });
  const about = "A webhook tells an endpoint, a chat channel or a queue of yours when an event happens.";
  const list = table(
    {
      Endpoint: (webhook) => [
        h("a", { href: href(`webhooks/${webhook.id}`) }, h("bdi", {}, titleOf(webhook))),
        webhook.name && h("small", {}, addressOf(webhook)),
      ],
      Status: (webhook) => [
        healthBadge(webhook),
        webhook.waiting > 0 && h("small", {}, `${waitingCount(webhook).text} waiting`),
      ],
      Events: (webhook) => patternList(webhook.events, 2),
      "Recent deliveries": recentOutcomes,
    },
    webhooks,
  );
  const invitation = add ? "Add one to start receiving events." : "None has been added.";
  return [
    pageHeader({ title: "Webhooks", about, tools: webhooks.length > 0 && add }),
    h(
      "div",
      { className: "card" },
      webhooks.length ? list : emptyState("send", "No webhooks yet", invitation, add),
    ),
  ];
}
