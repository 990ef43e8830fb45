// How webhooks and deliveries are doing, as badges and charts.

/** @import { Delivery, Webhook } from "../types.js" */
import { h } from "./dom.js";
import { duration, exactTime } from "./time.js";
import { badge, counted, muted } from "./widgets.js";

const OUTCOMES = /** @type {const} */ ({
  delivered: { label: "Delivered", tone: "good", sign: "check" },
  pending: { label: "Pending", tone: "warn", sign: "clock" },
  failed: { label: "Failed", tone: "bad", sign: "close" },
  resolved: { label: "Resolved", tone: "neutral", sign: "check" },
});
/** @typedef {keyof typeof OUTCOMES} Outcome */
const STATES = /** @type {const} */ ({
  healthy: { label: "Active", tone: "good", sign: "check" },
  failing: { label: "Failing", tone: "warn", sign: "alert" },
  paused: { label: "Paused", tone: "neutral", sign: "pause" },
  inactive: { label: "Inactive", tone: "neutral", sign: "close" },
  disabled: { label: "Disabled", tone: "bad", sign: "close" },
});
const COLUMNS = 30;
const COLUMN_SECONDS = [1, 2, 10, 30, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86_400];

/** @param {Delivery} delivery @returns {Outcome} */
const outcomeOf = ({ status, resolvedBy }) => (resolvedBy ? "resolved" : status);

/** @param {Delivery} delivery */
export function deliveryBadge(delivery) {
  if (delivery.underWay) return badge("warn", "Sending", "send");
  const { tone, label, sign } = OUTCOMES[outcomeOf(delivery)];
  return badge(tone, delivery.status === "pending" && delivery.attempts ? "Retrying" : label, sign);
}

/** @param {Webhook} webhook */
export function healthBadge({ state, failingSince }) {
  // It counts as failing only after a minute of this.
  if (state === "healthy" && failingSince) return badge("warn", "Retrying", "clock");
  const { tone, label, sign } = STATES[state];
  return badge(tone, label, sign);
}

/** @param {Delivery[]} deliveries @param {Outcome} outcome */
const count = (deliveries, outcome) =>
  deliveries.filter((delivery) => outcomeOf(delivery) === outcome).length;

/** Resolved failures are named only where there are any. @param {Delivery[]} deliveries */
const outcomesOf = (deliveries) =>
  /** @type {Outcome[]} */ (Object.keys(OUTCOMES)).filter(
    (outcome) => outcome !== "resolved" || count(deliveries, outcome),
  );

/** @param {Delivery[]} deliveries */
const tally = (deliveries) =>
  outcomesOf(deliveries)
    .map((outcome) => `${count(deliveries, outcome)} ${outcome}`)
    .join(", ");

/** One mark for each delivery, the newest on the right. @param {Delivery[]} newestFirst */
export function outcomeStrip(newestFirst) {
  if (!newestFirst.length) return muted("None yet");
  const label = `Last ${counted(newestFirst.length, "delivery", "deliveries")}: ${tally(newestFirst)}`;
  const marks = newestFirst.map((delivery) => h("i", { className: outcomeOf(delivery) })).reverse();
  return h("div", { className: "strip", role: "img", ariaLabel: label, title: label }, marks);
}

/** Deliveries by outcome over time, at the finest scale that holds them all. @param {Delivery[]} deliveries */
export function outcomeChart(deliveries) {
  const times = deliveries.map((delivery) => Date.parse(delivery.createdAt) / 1000);
  const now = Math.max(Date.now() / 1000, ...times);
  const needed = (now - Math.min(...times)) / (COLUMNS - 1);
  const step = COLUMN_SECONDS.find((seconds) => seconds >= needed) ?? Math.ceil(needed / 86_400) * 86_400;
  const first = Math.floor(now / step) - COLUMNS + 1;
  const buckets = Array.from({ length: COLUMNS }, (_, column) =>
    deliveries.filter((_, index) => Math.floor(times[index] / step) === first + column),
  );
  const tallest = Math.max(...buckets.map((bucket) => bucket.length));
  const columns = buckets.map((bucket, column) => {
    const segments = outcomesOf(bucket)
      .filter((outcome) => count(bucket, outcome))
      .map((outcome) => {
        const segment = h("i", { className: outcome });
        segment.style.height = `${(100 * count(bucket, outcome)) / tallest}%`;
        return segment;
      });
    return h("div", { title: `${exactTime((first + column) * step * 1000)}\n${tally(bucket)}` }, segments);
  });
  const totals = outcomesOf(deliveries).map((outcome) => {
    const legend = muted(h("i", { className: outcome }), OUTCOMES[outcome].label);
    return h("div", {}, legend, h("strong", {}, `${count(deliveries, outcome)}`));
  });
  const axis = [`${duration(step * COLUMNS)} ago`, `Each bar is ${duration(step)}`, "now"];
  return [
    h("div", { className: "totals" }, totals),
    h(
      "div",
      { className: "chart", role: "img", ariaLabel: `Deliveries over time: ${tally(deliveries)}` },
      columns,
    ),
    h(
      "div",
      { className: "axis" },
      axis.map((label) => muted(label)),
    ),
  ];
}
