// Adding and editing a webhook.

/** @import { Content, Webhook } from "../types.js" */
import { call, catalog, isOperator, listAll, own } from "../api.js";
import { objectOf } from "../json.js";
import { go, refresh } from "../router.js";
import { formDialog } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { duration, parseDurations } from "../ui/time.js";
import { actions, banner, button, disclosure, field, input, select, toast } from "../ui/widgets.js";
import { eventPicker } from "./event-picker.js";
import { showVerification } from "./secret.js";

/** The formats that any customer may want. A team's own formats are the operator's to assign. */
const OPEN_FORMATS = ["standard", "standard-ed25519"];

export async function addWebhook() {
  const { content, changes } = await webhookFields({});
  formDialog({
    title: "Add webhook",
    verb: "Add webhook",
    wide: true,
    content,
    /** @returns {Promise<Webhook>} */
    submit: () => call("POST", own("webhooks"), objectOf(changes(["url", "events"]))),
    done(webhook) {
      go(`webhooks/${webhook.id}`);
      showVerification(webhook, "Webhook added");
    },
  });
}

/** Sends only what was changed, so that defaults stay defaults and others' edits survive. @param {Webhook} webhook */
export async function editWebhook(webhook) {
  const { content, changes } = await webhookFields(webhook);
  formDialog({
    title: "Edit webhook",
    verb: "Save",
    wide: true,
    content,
    /** @returns {Promise<Webhook | undefined>} */
    async submit() {
      const members = changes([]);
      if (Object.keys(members).length) return call("PATCH", own(`webhooks/${webhook.id}`), objectOf(members));
    },
    async done(saved) {
      toast(saved ? "Webhook saved." : "Nothing was changed.");
      if (saved?.secret) showVerification(saved, "This format has a new secret");
      await refresh();
    },
  });
}

/** @param {Partial<Webhook>} webhook Empty for a new one. */
async function webhookFields(webhook) {
  const [types, formats] = await Promise.all([
    catalog(),
    isOperator() ? listAll("profiles").then((profiles) => profiles.map(({ name }) => name)) : OPEN_FORMATS,
  ]);
  const url = input({
    inputMode: "url",
    required: true,
    value: webhook.url ?? "",
    placeholder: "https://example.com/webhooks",
  });
  const name = input({ value: webhook.name ?? "", placeholder: "Optional" });
  const secret = input({ placeholder: webhook.id ? "Unchanged" : "Generated for you" });
  const active = input({ type: "checkbox", checked: webhook.active ?? true });
  const activeHint = active.checked
    ? "An inactive webhook receives nothing. To hold its events instead, pause it."
    : "Ticking this sends only new events. To get those that it has missed too, use Resume instead.";
  const events = eventPicker(types, webhook.events ?? ["*"]);
  const headers = headerRows(webhook.headers ?? {});
  const advanced = advancedFields(webhook, formats);

  const moved = banner(
    "warn",
    "This is another host",
    "Enter the custom headers' values again under Advanced, or they will be removed.",
  );
  moved.hidden = true;
  url.oninput = () => {
    const hasHeaders = Object.keys(webhook.headers ?? {}).length > 0;
    moved.hidden = !hasHeaders || URL.parse(url.value)?.origin === URL.parse(webhook.url ?? "")?.origin;
  };

  /** Each gives its field as JSON text. @type {Record<string, () => string>} */
  const readers = {
    url: () => JSON.stringify(url.value.trim()),
    name: () => JSON.stringify(name.value.trim() || null),
    events: () => JSON.stringify(events.read()),
    secret: () => JSON.stringify(secret.value.trim()),
    active: () => JSON.stringify(active.checked),
    headers: () => JSON.stringify(headers.read()),
    ...advanced.readers,
  };
  const read = () => Object.entries(readers).map(([name, reader]) => [name, reader()]);
  const initial = Object.fromEntries(read());
  return {
    content: [
      field("Endpoint URL", url),
      moved,
      field("Name", name),
      events.element,
      field("Signing secret", secret, "Fill this in only to use a secret of your own."),
      field("Active", active, activeHint),
      disclosure("Advanced", headers.element, advanced.content),
    ],
    /** @param {string[]} always Fields to send even if untouched. */
    changes: (always) =>
      Object.fromEntries(read().filter(([name, text]) => always.includes(name) || text !== initial[name])),
  };
}

/** @param {Partial<Webhook>} webhook @param {string[]} formats */
function advancedFields(webhook, formats) {
  /** @param {number | null | undefined} value @param {Partial<HTMLInputElement>} properties */
  const number = (value, properties) =>
    input({ type: "number", min: "1", value: `${value ?? ""}`, ...properties });
  /** @param {number[] | undefined} seconds @param {string} nothing */
  const durations = (seconds, nothing) =>
    input({ placeholder: "Default", value: seconds ? seconds.map(duration).join(", ") || nothing : "" });
  const { disableAfterSeconds: limit } = webhook;
  const names = [...new Set([webhook.profile ?? "", ...formats])];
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
  const filter = h("textarea", { rows: 2, spellcheck: false, placeholder: '{"/currency": ["eur", "usd"]}' });
  filter.value = webhook.filter === "null" ? "" : (webhook.filter ?? "");

  /** @param {Content[]} content */
  const pair = (...content) => h("div", { className: "pair" }, content);
  return {
    content: [
      field(
        "Payload filter",
        filter,
        "JSON pointers into the payload, each with the value or values that it must have.",
      ),
      field(
        "Retry after",
        retry,
        "The waits between attempts, as in 30s, 5m, 2h. Write none for a single attempt.",
      ),
      pair(field("Requests a second", rateLimit), field("Requests at once", maxConcurrency)),
      pair(field("Timeout in seconds", timeout), field("Order", ordered)),
      field("Disable after failing for", disableAfter, "As in 12h or 5d."),
      field("Format", format, "The shape and signature of requests. Your endpoint must expect the same."),
    ],
    readers: {
      profile: () => JSON.stringify(format.value),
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

/** A stored value reads as a mask, and sending the mask back keeps it. @param {Record<string, string>} stored */
function headerRows(stored) {
  const list = h("div", { className: "stack" });
  const add = button("Add header", () => addRow("", "").focus(), { sign: "plus" });
  /** @param {string} name @param {string} value */
  function addRow(name, value) {
    const nameBox = input({ value: name, ariaLabel: "Header name", placeholder: "Name" });
    const valueBox = input({ value, ariaLabel: "Header value", placeholder: "Value" });
    valueBox.onfocus = () => valueBox.select();
    const remove = () => {
      row.remove();
      add.focus();
    };
    const remover = button("Remove header", remove, { look: "quiet", sign: "close", signOnly: true });
    const row = h("div", { className: "header-row" }, nameBox, valueBox, remover);
    list.append(row);
    return nameBox;
  }
  for (const [name, value] of Object.entries(stored)) addRow(name, value);
  return {
    element: h("fieldset", {}, h("legend", {}, "Custom headers"), list, actions(add)),
    read() {
      const rows = [...list.children].map((row) =>
        [...row.querySelectorAll("input")].map((box) => box.value.trim()),
      );
      const filled = rows.filter(([name, value]) => name || value);
      const repeated = filled.find(([name], index) => filled.findIndex(([other]) => other === name) < index);
      if (repeated) throw new Error(`The header ${repeated[0]} is there twice. Remove one.`);
      return Object.fromEntries(filled);
    },
  };
}
