// A webhook's own bodies, by event pattern, with a preview on the catalog's examples.

/** @import { EventType } from "../types.js" */
import { call, own } from "../api.js";
import { indent, membersOf, objectOf } from "../json.js";
import { jsonViewer, textBlock } from "../ui/code.js";
import { fill, h } from "../ui/dom.js";
import {
  actions,
  banner,
  button,
  capitalised,
  disclosure,
  field,
  input,
  messageOf,
  select,
  textArea,
} from "../ui/widgets.js";
import { testEvents } from "./actions.js";

const HINT =
  "A template replaces the usual body of the events that match its pattern. Write {event}, {eventId}, " +
  "{createdAt}, {data} or a field like {data.customer.name} inside its strings.";

/** @type {Record<string, string>} */
const EXAMPLES = {
  slack: '{"text": "Order {data.id} was paid"}',
  discord: '{"content": "Order {data.id} was paid"}',
};

/**
 * @param {string} stored JSON text.
 * @param {EventType[]} types
 * @param {() => { profile: string, contentType: string }} format The form's present choices. Empty is the default.
 */
export function templateFields(stored, types, format) {
  /** @type {Set<{ pattern: HTMLInputElement, template: HTMLTextAreaElement }>} */
  const rows = new Set();
  const list = h("div", { className: "stack" });
  const add = button("Add template", () => addRow(rows.size ? "" : "*", "").focus(), { sign: "plus" });
  /** @param {string} name @param {string} json */
  function addRow(name, json) {
    const pattern = input({ value: name, ariaLabel: "Template's events", placeholder: "order.*" });
    const template = textArea(json, EXAMPLES[format().profile] ?? '{"order": "{data.id}"}');
    Object.assign(template, { ariaLabel: "Template", rows: 5 });
    const controls = { pattern, template };
    const remove = () => {
      rows.delete(controls);
      row.remove();
      add.focus();
    };
    const remover = button("Remove template", remove, { look: "quiet", sign: "close", signOnly: true });
    const row = h("div", { className: "template-row" }, pattern, remover, template);
    rows.add(controls);
    list.append(row);
    return template;
  }
  for (const [name, json] of Object.entries(membersOf(stored))) addRow(name, indent(json));

  function read() {
    /** @type {Map<string, string>} */
    const members = new Map();
    for (const { pattern, template } of rows) {
      const [name, text] = [pattern.value.trim() || "*", template.value.trim()];
      if (members.has(name)) throw new Error(`There are two templates for ${name}. Remove one.`);
      if (text) members.set(name, asJson(name, text, format().contentType));
    }
    return members.size ? objectOf(Object.fromEntries(members)) : "null";
  }

  const event = select(
    testEvents(types).map((name) => [name, name]),
    types.find((type) => type.example)?.event,
  );
  const shown = h("div", { ariaLive: "polite" });
  async function preview() {
    try {
      const { profile, contentType } = format();
      const settings = Object.entries({ event: event.value, profile, contentType }).filter(
        ([, value]) => value,
      );
      const members = Object.fromEntries(settings.map(([name, value]) => [name, JSON.stringify(value)]));
      const { body } = await call("POST", own("preview"), objectOf({ ...members, body: read() }));
      fill(shown, isJson(body) ? jsonViewer(body) : textBlock(body));
    } catch (error) {
      fill(shown, banner("bad", "This cannot be sent", capitalised(messageOf(error))));
    }
  }
  const previewing = h(
    "div",
    { className: "preview-row" },
    field("Example event", event),
    button("Preview", preview),
  );
  const element = disclosure(
    "Body templates",
    h("p", { className: "hint" }, HINT),
    list,
    actions(add),
    previewing,
    shown,
  );
  // A preview of settings that have since changed would mislead.
  element.addEventListener("input", () => fill(shown));
  element.open = rows.size > 0;
  return { element, read };
}

/** @param {string} text */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** The text itself goes on, so its numbers keep every digit. @param {string} pattern @param {string} text @param {string} type */
function asJson(pattern, text, type) {
  if (isJson(text)) return text;
  if (type && !/json/i.test(type)) return JSON.stringify(text);
  throw new Error(
    `The template for ${pattern} is not valid JSON. Put each placeholder in quotes, like {"id": "{data.id}"}.`,
  );
}
