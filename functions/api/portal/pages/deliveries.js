// Delivery history, for a whole tenant, one webhook or one event.

/** @import { Content, Delivery, Page, Webhook } from "../types.js" */
import { allWebhooks, listPage, own } from "../api.js";
import { href, remember } from "../router.js";
import { h } from "../ui/dom.js";
import { deliveryBadge } from "../ui/health.js";
import { filterBar, pagedTable } from "../ui/table.js";
import { relativeTime } from "../ui/time.js";
import { deliveryLink, whyPending } from "../ui/waiting.js";
import {
  badge,
  capitalised,
  counted,
  emptyState,
  field,
  input,
  muted,
  pageHeader,
  select,
} from "../ui/widgets.js";
import { titleOf } from "./webhooks.js";

const STATUS_OPTIONS = [
  ["", "Any status"],
  ["delivered", "Delivered"],
  ["pending", "Pending"],
  ["unresolved", "Failed"],
  ["failed", "Failed or resolved"],
];

/** @param {Delivery} delivery */
export const originBadges = ({ seq, redeliveryOf }) => [
  seq === 0 && badge("neutral", "Test"),
  redeliveryOf && badge("neutral", "Redelivery"),
];

/** @param {Delivery} delivery */
function lastAnswer(delivery) {
  const { lastStatusCode, lastError = "", attempts, status, resolvedBy } = delivery;
  const answer = lastStatusCode ? `HTTP ${lastStatusCode}` : capitalised(lastError);
  const made = counted(attempts, "attempt");
  if (status === "pending")
    return [h("div", {}, whyPending(delivery)), attempts > 0 && h("small", {}, `${made} · ${answer}`)];
  const resolution = resolvedBy && [", ", deliveryLink(resolvedBy, "delivered later")];
  return [h("span", { className: "line" }, answer), h("small", {}, made, resolution)];
}

/**
 * @param {URLSearchParams} query The filters to start from.
 * @param {{ webhookId?: string, eventId?: string, webhooks?: Webhook[] }} scope What is fixed, and the
 *   webhooks to choose from where that is not.
 */
export function deliveryHistory(query, { webhookId, eventId, webhooks = [] }) {
  const titles = new Map(webhooks.map((webhook) => [webhook.id, titleOf(webhook)]));
  const status = select(STATUS_OPTIONS, query.get("status"));
  const webhook = select([["", "All webhooks"], ...titles], query.get("webhookId"));
  const event = input({
    type: "search",
    value: query.get("eventId") ?? "",
    placeholder: "Exact ID, then Enter",
  });
  const chosen = () => ({ status: status.value, webhookId: webhook.value, eventId: event.value.trim() });
  let filters = chosen();

  /** @type {Record<string, (delivery: Delivery) => Content>} */
  const columns = {
    Event: (delivery) => [
      h(
        "div",
        { className: "chips" },
        h("a", { href: href(`deliveries/${delivery.id}`) }, delivery.event),
        originBadges(delivery),
      ),
      h("small", {}, delivery.eventId),
    ],
    Status: deliveryBadge,
    Webhook: (delivery) => h("bdi", { className: "line" }, titles.get(delivery.webhookId) ?? delivery.url),
    Response: lastAnswer,
    Created: (delivery) => muted(relativeTime(delivery.createdAt)),
  };
  if (webhookId) delete columns.Webhook;

  const { element, restart } = pagedTable({
    columns,
    load: (/** @type {string | undefined} */ before) =>
      listPage(own("deliveries"), {
        ...(filters.status === "unresolved"
          ? { status: "failed", resolved: "false" }
          : { status: filters.status }),
        webhookId: webhookId ?? filters.webhookId,
        eventId: eventId ?? filters.eventId,
        limit: 20,
        before,
      }),
    empty: () =>
      Object.values(filters).some(Boolean)
        ? emptyState("inbox", "No deliveries match", "Try other filters.")
        : emptyState(
            "inbox",
            "No deliveries yet",
            "One appears here for each event that is sent to a webhook.",
          ),
  });
  function apply() {
    filters = chosen();
    remember(filters);
    restart();
  }
  const bar = filterBar(
    apply,
    field("Status", status),
    !webhookId && field("Webhook", webhook),
    field("Event ID", event),
  );
  return { element: [!eventId && bar, element], restart };
}

/** @type {Page} */
export async function deliveriesPage({ query }) {
  const history = deliveryHistory(query, { webhooks: await allWebhooks() });
  await history.restart();
  return [
    pageHeader({ title: "Deliveries", about: "What was sent to your webhooks, and how they answered." }),
    h("div", { className: "card" }, history.element),
  ];
}
