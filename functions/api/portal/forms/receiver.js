// The kind of receiver, and the fields that only some kinds have: a URL, or a target in AWS.

/** @import { Content, Webhook } from "../types.js" */
import { own, post, session } from "../api.js";
import { codeViewer } from "../ui/code.js";
import { fill, h } from "../ui/dom.js";
import { actions, banner, button, capitalised, field, input, messageOf, select } from "../ui/widgets.js";

/** @typedef {"http" | "chat" | "aws"} Family */

/**
 * A chat's key is the name of its profile, and that of an AWS service is its name in an ARN.
 * @type {Record<string, { name: string, family: Family, label: string, example: string, hint?: string }>}
 */
const KINDS = {
  http: {
    name: "Your own endpoint",
    family: "http",
    label: "Endpoint URL",
    example: "https://example.com/webhooks",
  },
  slack: {
    name: "Slack",
    family: "chat",
    label: "Slack webhook URL",
    example: "https://hooks.slack.com/services/…",
    hint: "From your Slack app's Incoming Webhooks page. It is stored encrypted.",
  },
  discord: {
    name: "Discord",
    family: "chat",
    label: "Discord webhook URL",
    example: "https://discord.com/api/webhooks/…",
    hint: "From the channel's settings, under Integrations. It is stored encrypted.",
  },
  teams: {
    name: "Microsoft Teams",
    family: "chat",
    label: "Workflow URL",
    example: "https://…",
    hint: "From a Teams workflow that posts to a channel when a webhook request is received. It is stored encrypted.",
  },
  sqs: {
    name: "Amazon SQS",
    family: "aws",
    label: "Queue ARN",
    example: "arn:aws:sqs:us-east-1:111122223333:orders",
  },
  sns: {
    name: "Amazon SNS",
    family: "aws",
    label: "Topic ARN",
    example: "arn:aws:sns:us-east-1:111122223333:orders",
  },
  events: {
    name: "Amazon EventBridge",
    family: "aws",
    label: "Event bus ARN",
    example: "arn:aws:events:us-east-1:111122223333:event-bus/orders",
  },
};

/** @param {string | undefined} profile */
export const isChat = (profile) => session.me?.chatProfiles.includes(profile ?? "") ?? false;

/** @param {Partial<Webhook>} webhook */
const kindOf = ({ aws, profile = "" }) => aws?.target.split(":")[2] ?? (isChat(profile) ? profile : "http");

/** @param {Webhook} webhook */
export const kindName = (webhook) => KINDS[kindOf(webhook)].name;

/** @param {Partial<Webhook>} webhook */
export const addressOf = ({ url, aws }) => aws?.target ?? url ?? "";

/** @param {Partial<Webhook>} webhook Empty for a new one. */
export function receiverFields(webhook) {
  const offered = Object.entries(KINDS).filter(
    ([key, { family }]) =>
      ({ http: true, chat: isChat(key), aws: session.me?.awsDestinations || webhook.aws })[family],
  );
  const kind = select(
    offered.map(([key, { name }]) => [key, name]),
    kindOf(webhook),
  );
  const family = () => KINDS[kind.value].family;
  const address = input({ inputMode: "url", required: true, autofocus: true, value: addressOf(webhook) });
  const addressField = h("div");
  const role = input({
    required: true,
    value: webhook.aws?.roleArn ?? "",
    placeholder: "arn:aws:iam::111122223333:role/webhooks",
  });
  const moved = banner(
    "warn",
    "This is another host",
    "Enter the custom headers' values and other credentials again, or they will be removed.",
  );
  moved.hidden = true;
  const hasMoved = () => originOf(address.value) !== originOf(addressOf(webhook));
  address.oninput = () => {
    const hasCredentials = Object.keys(webhook.headers ?? {}).length > 0 || webhook.oauth2 || webhook.tls;
    moved.hidden = !hasCredentials || !hasMoved();
  };

  /** Shows content only beside these families of receiver. @param {Family[]} families @param {Content[]} content */
  function only(families, ...content) {
    const group = h("fieldset", { className: "form-body" }, content);
    const update = () => (group.hidden = group.disabled = !families.includes(family()));
    kind.addEventListener("change", update);
    update();
    return group;
  }
  function relabel() {
    const { label, example, hint } = KINDS[kind.value];
    address.placeholder = example;
    fill(addressField, field(label, address, hint));
  }
  kind.addEventListener("change", relabel);
  relabel();

  return {
    kind,
    family,
    only,
    hasMoved,
    content: [
      field("Send to", kind),
      addressField,
      moved,
      only(
        ["aws"],
        policies(address),
        field("Role ARN", role, "The role that you have made with these policies."),
      ),
    ],
    readers: {
      url: () => JSON.stringify(family() === "aws" ? null : address.value.trim()),
      aws: () =>
        JSON.stringify(
          family() === "aws" ? { target: address.value.trim(), roleArn: role.value.trim() } : null,
        ),
    },
  };
}

/** An ARN is an origin of its own. @param {string} address */
const originOf = (address) =>
  address.trim().startsWith("arn:") ? address.trim() : URL.parse(address)?.origin;

/** @param {HTMLInputElement} target */
function policies(target) {
  const shown = h("div", { className: "stack", ariaLive: "polite" });
  // The policies name the target, so they must not outlast a change of it.
  target.addEventListener("input", () => fill(shown));
  async function show() {
    try {
      const { trustPolicy, permissionsPolicy } = await post(own("aws-policies"), { target: target.value });
      const forms = { "Trust policy": trustPolicy, Permissions: permissionsPolicy };
      fill(
        shown,
        h(
          "p",
          { className: "hint" },
          "In IAM, create a role with this custom trust policy, then add the permissions to it.",
        ),
        codeViewer(
          Object.fromEntries(Object.entries(forms).map(([name, it]) => [name, JSON.stringify(it, null, 2)])),
        ),
      );
    } catch (error) {
      fill(shown, banner("bad", "The policies could not be made", capitalised(messageOf(error))));
    }
  }
  return [actions(button("Show the IAM policies", show, { sign: "lock" })), shown];
}
