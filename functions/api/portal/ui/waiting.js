// How many deliveries wait, and what each waits for, in plain words.

/** @import { Content, Delivery, Webhook } from "../types.js" */
import { href } from "../router.js";
import { h } from "./dom.js";
import { relativeTime } from "./time.js";

/** The API counts no further. */
const MOST_COUNTED = 1000;

const HOLDS = {
  paused: "Waiting until the webhook is resumed",
  order: "Waiting for earlier events",
  rate_limit: "Waiting for the rate limit",
  receiver_down: "Held while the endpoint is down",
  concurrency: "Waiting for other requests to end",
};

/** @param {Webhook} webhook */
export function waitingCount({ waiting }) {
  const isExact = waiting < MOST_COUNTED;
  return { isExact, text: `${waiting.toLocaleString("en")}${isExact ? "" : " or more"}` };
}

/** @param {string} id @param {string} label */
export const deliveryLink = (id, label) =>
  h("a", { className: "aside", href: href(`deliveries/${id}`) }, label);

/** @param {Delivery} delivery A pending one. @returns {Content} */
export function whyPending({ underWay, heldBy, waitingFor, nextAttemptAt }) {
  if (underWay) return "A request is under way";
  if (waitingFor) return ["Waiting for ", deliveryLink(waitingFor, "an earlier delivery")];
  if (heldBy) return HOLDS[heldBy];
  const isLater = nextAttemptAt && Date.parse(nextAttemptAt) > Date.now() + 1000;
  return isLater ? ["Next attempt ", relativeTime(nextAttemptAt)] : "About to be sent";
}
