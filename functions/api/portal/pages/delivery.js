// One delivery: its attempts and its payload.

/** @import { Attempt, Delivery, LogEntry, Page } from "../types.js" */
import { get, ifMissing, mayChange, own } from "../api.js";
import { cancelDelivery, redeliver, retryNow } from "../forms/actions.js";
import { sleep } from "../jobs.js";
import { href, refresh } from "../router.js";
import { jsonViewer, textBlock } from "../ui/code.js";
import { h } from "../ui/dom.js";
import { deliveryBadge } from "../ui/health.js";
import { exactTime, relativeTime } from "../ui/time.js";
import { deliveryLink, whyPending } from "../ui/waiting.js";
import {
  badge,
  banner,
  button,
  capitalised,
  card,
  disclosure,
  facts,
  muted,
  padded,
  pageHeader,
} from "../ui/widgets.js";
import { originBadges } from "./deliveries.js";

/** @type {Page} */
export async function deliveryPage({ id, signal }) {
  /** @type {[Delivery, LogEntry | undefined]} */
  const [delivery, entry] = await Promise.all([
    get(own(`deliveries/${id}`)),
    get(own(`deliveries/${id}/event`)).catch(ifMissing),
  ]);
  const pending = delivery.status === "pending";
  if (pending) refreshOnChange(delivery, signal);
  const attempts = (delivery.attemptLog ?? []).map(attemptView).reverse();
  attempts[0]?.setAttribute("open", "");
  return [
    pageHeader({
      back: ["Deliveries", href("deliveries")],
      title: delivery.event,
      status: [deliveryBadge(delivery), originBadges(delivery)],
      tools: mayChange() && [
        pending && button("Cancel delivery", () => cancelDelivery(delivery), { look: "danger" }),
        mainAction(delivery),
      ],
    }),
    delivery.resolvedBy &&
      banner("neutral", "This failure is resolved", [
        "The event reached your endpoint in ",
        deliveryLink(delivery.resolvedBy, "a later delivery"),
        ". Redeliver would send it once more.",
      ]),
    h("div", { className: "card" }, padded(summary(delivery))),
    h(
      "div",
      { className: "columns" },
      card(
        "Attempts",
        attempts.length ? attempts : padded(muted(pending ? "None has finished yet." : "None was made.")),
      ),
      card("Payload", entry ? jsonViewer(entry.data) : padded(muted("This event is no longer kept."))),
    ),
  ];
}

/** @param {Delivery} delivery */
function mainAction(delivery) {
  const { status, attempts, underWay, heldBy, resolvedBy } = delivery;
  if (status !== "pending")
    return button("Redeliver", () => redeliver(delivery), {
      look: resolvedBy ? undefined : "primary",
      sign: "refresh",
    });
  // Asking would not bring these forward.
  if (!attempts || underWay || (heldBy && heldBy !== "receiver_down")) return null;
  return button("Retry now", () => retryNow(delivery), { look: "primary", sign: "refresh" });
}

/** @param {Delivery} delivery */
function summary(delivery) {
  const { id, url, webhookId, eventId, seq, status, createdAt, lastError, redeliveryOf } = delivery;
  const { nextAttemptAt, heldBy, underWay } = delivery;
  const planned = !heldBy && !underWay && nextAttemptAt && Date.parse(nextAttemptAt) > Date.now();
  /** @param {string} path @param {string} label */
  const link = (path, label) => h("a", { href: href(path) }, h("code", {}, label));
  return facts({
    Status: status === "pending" && [
      whyPending(delivery),
      planned && muted(` · ${exactTime(nextAttemptAt)}`),
    ],
    "Last error": status !== "delivered" && lastError && capitalised(lastError),
    Webhook: link(`webhooks/${webhookId}`, url),
    "Event ID": seq ? link(`events/${seq}`, eventId) : h("code", {}, eventId),
    "Delivery ID": h("code", {}, id),
    "Redelivery of": redeliveryOf && link(`deliveries/${redeliveryOf}`, redeliveryOf),
    Created: exactTime(createdAt),
  });
}

/** @type {Record<string, string>} */
const WITHOUT_STATUS = { oauth2: "No token", aws: "Refused by AWS", body_too_large: "Too large" };

/** @param {Attempt} attempt */
function attemptView({
  attempt,
  at,
  url,
  location,
  statusCode = 0,
  responseBody,
  error,
  errorCode = "",
  durationMs,
  requestHeaders,
}) {
  const headers = Object.entries(requestHeaders ?? {}).map(([name, value]) => `${name}: ${value}`);
  return disclosure(
    [
      h("strong", {}, `Attempt ${attempt}`),
      badge(
        error ? "bad" : "good",
        statusCode ? `HTTP ${statusCode}` : (WITHOUT_STATUS[errorCode] ?? "No response"),
      ),
      muted(`${durationMs} ms · `, relativeTime(at)),
    ],
    h("p", {}, statusCode < 400 && error && [capitalised(error), h("br")], muted(exactTime(at))),
    facts({
      "Sent to": h("code", {}, url),
      "Redirect to": location && h("code", {}, location),
    }),
    statusCode > 0 && [h("h3", {}, "Response body"), responseBody ? textBlock(responseBody) : muted("Empty")],
    headers.length > 0 && [h("h3", {}, "Request headers"), textBlock(headers.join("\n"))],
  );
}

/** @param {Delivery} delivery */
const progressOf = ({ status, attempts, underWay, heldBy, waitingFor }) =>
  [status, attempts, underWay, heldBy, waitingFor].join();

/** Asks less and less often, and not at all in a hidden tab. @param {Delivery} shown @param {AbortSignal} signal */
async function refreshOnChange(shown, signal) {
  for (let waitMs = 300; !signal.aborted; waitMs = Math.min(waitMs * 1.5, 10_000)) {
    await sleep(waitMs);
    if (signal.aborted || document.hidden) continue;
    /** @type {Delivery} */
    const latest = await get(own(`deliveries/${shown.id}`)).catch(() => shown);
    if (!signal.aborted && progressOf(latest) !== progressOf(shown)) await refresh();
  }
}
