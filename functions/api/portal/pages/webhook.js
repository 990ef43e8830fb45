// One webhook: its health, settings and deliveries.

/** @import { Delivery, Page, Profile, Webhook } from "../types.js" */
import { get, listPage, mayChange, own } from "../api.js";
import { deleteWebhook, sendTest } from "../forms/actions.js";
import { pause, recover } from "../forms/outage.js";
import { addressOf, isChat, kindName } from "../forms/receiver.js";
import { profileOf, rotateSecret, showVerification } from "../forms/secret.js";
import { editWebhook } from "../forms/webhook.js";
import { membersOf } from "../json.js";
import { href } from "../router.js";
import { h } from "../ui/dom.js";
import { healthBadge, outcomeChart } from "../ui/health.js";
import { duration, relativeTime } from "../ui/time.js";
import { waitingCount } from "../ui/waiting.js";
import {
  actions,
  button,
  capitalised,
  card,
  counted,
  facts,
  muted,
  padded,
  pageHeader,
} from "../ui/widgets.js";
import { deliveryHistory } from "./deliveries.js";
import { trouble } from "./trouble.js";
import { patternList, titleOf } from "./webhooks.js";

/** @type {Page} */
export async function webhookPage({ id, query }) {
  const history = deliveryHistory(query, { webhookId: id });
  /** @type {[Webhook, Profile, { items: Delivery[] }, void]} */
  const [webhook, profile, { items: recent }] = await Promise.all([
    get(own(`webhooks/${id}`)),
    profileOf(id),
    listPage(own(`webhooks/${id}/deliveries`), { limit: 100 }),
    history.restart(),
  ]);
  const mayRecover = mayChange() && webhook.active;
  const tools = mayChange() && [
    button("Send test", () => sendTest(webhook), { sign: "send" }),
    button("Edit", () => editWebhook(webhook)),
    webhook.active && !webhook.paused && button("Pause", () => pause(webhook)),
    button("Delete", () => deleteWebhook(webhook), { look: "danger" }),
  ];
  const span = recent.length > 0 && muted(`Last ${counted(recent.length, "delivery", "deliveries")}`);
  const chart = recent.length
    ? outcomeChart(recent)
    : muted("A chart appears here after the first delivery.");
  return [
    pageHeader({
      back: ["Webhooks", href("webhooks")],
      title: titleOf(webhook),
      status: healthBadge(webhook),
      about: webhook.name && h("code", {}, addressOf(webhook)),
      tools,
    }),
    trouble(webhook, recent),
    h(
      "div",
      { className: "columns" },
      card("Health", padded(backlog(webhook), chart), span),
      card("Settings", settings(webhook, profile)),
    ),
    card(
      "Deliveries",
      history.element,
      mayRecover && button("Recover missed events", () => recover(webhook)),
    ),
  ];
}

/** @param {Webhook} webhook */
function backlog(webhook) {
  const { id, waiting, oldestWaitingAt } = webhook;
  if (!oldestWaitingAt) return null;
  const label = `${waitingCount(webhook).text} ${waiting === 1 ? "delivery is" : "deliveries are"} waiting`;
  const link = h("a", { href: href("deliveries", { webhookId: id, status: "pending" }) }, label);
  return h("p", {}, link, muted(" · the oldest began ", relativeTime(oldestWaitingAt)));
}

/** @param {Profile["retry"]} retry */
function schedule({ delaysSeconds, deadlineSeconds }) {
  if (!delaysSeconds.length) return "None";
  const tail = deadlineSeconds ? ` and so on, for up to ${duration(deadlineSeconds)}` : "";
  return `After ${delaysSeconds.map(duration).join(", ")}${tail}`;
}

/** @param {Webhook} webhook @param {Profile} profile */
function settings(webhook, profile) {
  const { retry, rateLimit, maxConcurrency, filter, publicKey, oauth2, tls, aws } = webhook;
  const templated = Object.keys(membersOf(webhook.body));
  const certificates = [
    tls?.clientCertificate && "a client certificate",
    tls?.trust && "a private authority",
  ];
  const notes = Object.entries(webhook.metadata).map(([name, value]) => h("div", {}, `${name}: ${value}`));
  const sending = [
    `${webhook.timeoutSeconds}s timeout`,
    webhook.ordered && "in order",
    rateLimit && `at most ${rateLimit} a second`,
    maxConcurrency && `at most ${maxConcurrency} at once`,
  ];
  return padded(
    facts({
      Receiver: kindName(webhook),
      Role: aws && h("code", {}, aws.roleArn),
      Events: patternList(webhook.events),
      Filter: filter !== "null" && h("code", {}, filter),
      Channels: webhook.channels.join(", "),
      Format: !isChat(webhook.profile) && webhook.profile,
      Templates: templated.length > 0 && h("code", {}, templated.join(", ")),
      "Content type": webhook.contentType !== "application/json" && webhook.contentType,
      "Delivered on": `${webhook.successStatuses}` !== "2xx" && webhook.successStatuses.join(", "),
      OAuth2: oauth2 && h("code", {}, oauth2.tokenUrl),
      TLS: capitalised(certificates.filter(Boolean).join(" and ")),
      "Public key": publicKey && h("code", {}, publicKey),
      Headers: Object.keys(webhook.headers).join(", "),
      Requests: sending.filter(Boolean).join(", "),
      Retries: schedule(retry ?? profile.retry),
      Notes: notes.length > 0 && notes,
      ID: h("code", {}, webhook.id),
    }),
    !isChat(webhook.profile) &&
      actions(
        button("Verify signatures", () => showVerification(webhook), { sign: "lock" }),
        mayChange() &&
          button(publicKey ? "Rotate key" : "Rotate secret", () => rotateSecret(webhook, profile)),
      ),
  );
}
