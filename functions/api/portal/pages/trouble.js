// What stands between a webhook and its events, and the way out.

/** @import { Delivery, Webhook } from "../types.js" */
import { mayChange } from "../api.js";
import { resume } from "../forms/outage.js";
import { h } from "../ui/dom.js";
import { relativeTime } from "../ui/time.js";
import { deliveryLink } from "../ui/waiting.js";
import { banner, button, capitalised } from "../ui/widgets.js";

/** @param {Webhook} webhook @param {Delivery[]} recent */
export function trouble(webhook, recent) {
  const { state, disabledReason = "", failingSince, disableAfterSeconds } = webhook;
  const cure = mayChange() && button("Resume", () => resume(webhook), { look: "primary" });
  const missing = "It receives nothing. Resume sends what failed and what it has missed since it stopped.";
  if (state === "disabled")
    return banner("bad", "This webhook was disabled", `${capitalised(disabledReason)}. ${missing}`, cure);
  if (state === "inactive") return banner("neutral", "This webhook is inactive", missing, cure);
  if (state === "paused")
    return banner("neutral", "This webhook is paused", "Its events wait, and Resume sends them all.", cure);

  const first = recent.find((delivery) => delivery.waitingFor)?.waitingFor;
  const stuck = first && [
    "Events are sent in order, so the rest wait for ",
    deliveryLink(first, "the first unfinished delivery"),
    ". ",
  ];
  if (!failingSince) {
    // As after a change of URL, when nothing is known to fail but the retries may be hours away.
    const hasRetries = recent.some(
      (it) => it.status === "pending" && it.attempts && !it.heldBy && !it.underWay,
    );
    const story = [stuck, hasRetries && "Retries follow their schedule. Resume sends them now."];
    return (stuck || hasRetries) && banner("neutral", "Deliveries are waiting", story, hasRetries && cure);
  }
  const error = recent.find((delivery) => delivery.attempts && delivery.lastError)?.lastError;
  const deadline = disableAfterSeconds && new Date(Date.parse(failingSince) + disableAfterSeconds * 1000);
  const story = [
    ["It began ", relativeTime(failingSince), ". "],
    deadline && deadline > new Date()
      ? ["Unless one succeeds, the webhook will be disabled ", relativeTime(deadline.toISOString()), ". "]
      : null,
    error && [h("br"), "Latest error: ", h("bdi", {}, error)],
    stuck && [h("br"), stuck],
    cure && [h("br"), "Once the endpoint is mended, Resume sends all that it is owed."],
  ];
  return banner("warn", "Requests to this endpoint are failing", story, cure);
}
