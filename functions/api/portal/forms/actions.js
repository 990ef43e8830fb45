// What a customer can do to a webhook or a delivery, besides editing it and seeing it through an outage.

/** @import { Delivery, EventType, Webhook } from "../types.js" */
import { call, catalog, own, post } from "../api.js";
import { go, refresh } from "../router.js";
import { formDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { field, select, toast } from "../ui/widgets.js";
import { addressOf } from "./receiver.js";

/** @param {{ delivery: Delivery }} answer */
const follow = ({ delivery }) => go(`deliveries/${delivery.id}`);

/** @param {string} news */
function announce(news) {
  toast(news);
  return refresh();
}

/** The names that a test or a preview can have. @param {EventType[]} types */
export const testEvents = (types) => [
  ...new Set(["webhook.test", ...types.filter((type) => !type.pollOnly).map((type) => type.event)]),
];

/** @param {Webhook} webhook */
export async function sendTest({ id }) {
  const event = select(testEvents(await catalog()).map((name) => [name, name]));
  const hint =
    "One signed request with the catalog's example and the header Hookwell-Test: true. It is not retried.";
  formDialog({
    title: "Send a test event",
    verb: "Send test",
    content: field("Event type", event, hint),
    submit: () => post(own(`webhooks/${id}/test`), { event: event.value }),
    done: follow,
  });
}

/** @param {Webhook} webhook */
export function deleteWebhook(webhook) {
  formDialog({
    title: "Delete this webhook?",
    verb: "Delete",
    danger: true,
    content: h(
      "p",
      {},
      h("code", {}, addressOf(webhook)),
      " will receive nothing more. This cannot be undone.",
    ),
    submit: () => call("DELETE", own(`webhooks/${webhook.id}`)),
    done() {
      toast("Webhook deleted.");
      go("webhooks");
    },
  });
}

/** @param {Delivery} delivery */
export const redeliver = ({ id }) => post(own(`deliveries/${id}/redeliver`)).then(follow);

/** @param {Delivery} pending */
export async function retryNow(pending) {
  /** @type {{ delivery: Delivery }} */
  const answer = await post(own(`deliveries/${pending.id}/redeliver`));
  // It had ended meanwhile, so this is a new one.
  if (answer.delivery.id !== pending.id) return follow(answer);
  return announce(answer.delivery.heldBy ? "It will be sent as soon as its turn comes." : "Retrying now.");
}

/** @param {Delivery} delivery */
export function cancelDelivery({ id }) {
  formDialog({
    title: "Stop trying this delivery?",
    verb: "Stop trying",
    danger: true,
    content: h("p", {}, "It will be marked as failed. You can still redeliver it."),
    submit: () => post(own(`deliveries/${id}/cancel`)),
    done: (/** @type {Delivery} */ { status }) =>
      announce(
        status === "pending"
          ? "A request is under way. Unless it succeeds, the delivery is cancelled."
          : "Delivery cancelled.",
      ),
  });
}
