// The settings that most webhooks leave alone.

/** @import { Webhook } from "../types.js" */
/** @import { receiverFields } from "./receiver.js" */
import { h } from "../ui/dom.js";
import { duration, parseDurations } from "../ui/time.js";
import {
  actions,
  button,
  capitalised,
  disclosure,
  field,
  input,
  pair,
  select,
  textArea,
} from "../ui/widgets.js";
import { isChat } from "./receiver.js";

/** @param {string} text Separated by commas. */
const listOf = (text) =>
  text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);

/** @param {Partial<Webhook>} webhook @param {string[]} formats @param {ReturnType<typeof receiverFields>} receiver */
export function advancedFields(webhook, formats, { kind, family, only }) {
  /** @param {number | null | undefined} value @param {Partial<HTMLInputElement>} properties */
  const number = (value, properties) =>
    input({ type: "number", min: "1", value: `${value ?? ""}`, ...properties });
  /** @param {number[] | undefined} seconds @param {string} nothing */
  const durations = (seconds, nothing) =>
    input({ placeholder: "Default", value: seconds ? seconds.map(duration).join(", ") || nothing : "" });
  const { disableAfterSeconds: limit } = webhook;
  const names = [...new Set([webhook.profile ?? "", ...formats])].filter((name) => !isChat(name));
  const format = select(names.map((name) => [name, name || "Default"]));
  const timeout = number(webhook.timeoutSeconds, { max: "30", placeholder: "Default" });
  const rateLimit = number(webhook.rateLimit, { placeholder: "No limit" });
  const maxConcurrency = number(webhook.maxConcurrency, { max: "256", placeholder: "As needed" });
  const retry = durations(webhook.retry?.delaysSeconds, "none");
  const disableAfter = input({
    value: limit ? duration(limit) : "",
    placeholder: webhook.id ? "Never" : "Default",
  });
  const orders = [
    ["null", "Default"],
    ["false", "Any order"],
    ["true", "One at a time, in order"],
  ];
  const ordered = select(orders, `${webhook.ordered ?? null}`);
  const filter = textArea(webhook.filter === "null" ? "" : webhook.filter, '{"/currency": ["eur", "usd"]}');
  const channels = input({ value: webhook.channels?.join(", ") ?? "", placeholder: "Any" });
  const contentType = input({ value: webhook.contentType ?? "", placeholder: "Default" });
  const successes = input({ value: webhook.successStatuses?.join(", ") ?? "", placeholder: "2xx" });
  const headers = pairRows("header", "Custom headers", webhook.headers ?? {});
  const metadata = pairRows("note", "Notes of your own", webhook.metadata ?? {});
  // A stored type is mostly the old format's own, and would be wrong for the new one.
  format.onchange = () => (contentType.value = "");
  const chosenFormat = () =>
    family() === "chat"
      ? { profile: kind.value, contentType: "" }
      : { profile: format.value, contentType: contentType.value.trim() };

  return {
    chosenFormat,
    element: disclosure(
      "Advanced",
      only(["http", "aws"], headers.element),
      field(
        "Payload filter",
        filter,
        "JSON pointers into the payload, each with the value or values that it must have.",
      ),
      field("Channels", channels, "Only events that name one of these, separated by commas."),
      field(
        "Retry after",
        retry,
        "The waits between attempts, as in 30s, 5m, 2h. Write none for a single attempt.",
      ),
      pair(field("Requests a second", rateLimit), field("Requests at once", maxConcurrency)),
      pair(field("Timeout in seconds", timeout), field("Order", ordered)),
      field("Disable after failing for", disableAfter, "As in 12h or 5d."),
      only(
        ["http", "aws"],
        field("Format", format, "The shape and signature of requests. Your endpoint must expect the same."),
        field("Content type", contentType),
      ),
      only(
        ["http"],
        field("Statuses that count as delivered", successes, "As in 2xx, 302. Redirects are never followed."),
      ),
      metadata.element,
    ),
    readers: {
      headers: () => JSON.stringify(family() === "chat" ? {} : headers.read()),
      profile: () => JSON.stringify(chosenFormat().profile),
      contentType: () => JSON.stringify(chosenFormat().contentType || null),
      successStatuses: () =>
        JSON.stringify(
          family() === "http" && successes.value.trim() ? listOf(successes.value.replaceAll(" ", ",")) : null,
        ),
      channels: () => JSON.stringify(listOf(channels.value)),
      metadata: () => JSON.stringify(metadata.read()),
      timeoutSeconds: () => JSON.stringify(timeout.value ? timeout.valueAsNumber : null),
      rateLimit: () => JSON.stringify(rateLimit.value ? rateLimit.valueAsNumber : null),
      maxConcurrency: () => JSON.stringify(maxConcurrency.value ? maxConcurrency.valueAsNumber : null),
      ordered: () => ordered.value,
      retry() {
        const text = retry.value.trim();
        return JSON.stringify(
          text ? { delaysSeconds: /^none$/i.test(text) ? [] : parseDurations(text) } : null,
        );
      },
      disableAfterSeconds() {
        const text = disableAfter.value.trim();
        if (!text) return webhook.id ? "null" : "";
        return /^never$/i.test(text)
          ? "null"
          : `${parseDurations(text).reduce((sum, part) => sum + part, 0)}`;
      },
      filter: () => checkedJson(filter.value.trim() || "null"),
    },
  };
}

/** The text itself goes on, so its numbers keep every digit. @param {string} text */
function checkedJson(text) {
  try {
    JSON.parse(text);
    return text;
  } catch (cause) {
    throw new Error('The payload filter is not valid JSON. Write it like {"/currency": "eur"}.', { cause });
  }
}

/**
 * Names and values. A header's stored value reads as a mask, and sending the mask back keeps it.
 * @param {string} noun @param {string} title @param {Record<string, string>} stored
 */
function pairRows(noun, title, stored) {
  const list = h("div", { className: "stack" });
  const add = button(`Add ${noun}`, () => addRow("", "").focus(), { sign: "plus" });
  /** @param {string} name @param {string} value */
  function addRow(name, value) {
    const nameBox = input({ value: name, ariaLabel: `${capitalised(noun)} name`, placeholder: "Name" });
    const valueBox = input({ value, ariaLabel: `${capitalised(noun)} value`, placeholder: "Value" });
    valueBox.onfocus = () => valueBox.select();
    const remove = () => {
      row.remove();
      add.focus();
    };
    const remover = button(`Remove ${noun}`, remove, { look: "quiet", sign: "close", signOnly: true });
    const row = h("div", { className: "header-row" }, nameBox, valueBox, remover);
    list.append(row);
    return nameBox;
  }
  for (const [name, value] of Object.entries(stored)) addRow(name, value);
  return {
    element: h("fieldset", {}, h("legend", {}, title), list, actions(add)),
    read() {
      const rows = [...list.children].map((row) =>
        [...row.querySelectorAll("input")].map((box) => box.value.trim()),
      );
      const filled = rows.filter(([name, value]) => name || value);
      const repeated = filled.find(([name], index) => filled.findIndex(([other]) => other === name) < index);
      if (repeated) throw new Error(`The ${noun} ${repeated[0]} is there twice. Remove one.`);
      return Object.fromEntries(filled);
    },
  };
}
