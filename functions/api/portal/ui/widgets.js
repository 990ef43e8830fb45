// The small pieces that every page is made of.

/** @import { Content } from "../types.js" */
/** @import { Icon } from "./dom.js" */
import { ApiError } from "../api.js";
import { fill, h, icon, newId, slot } from "./dom.js";

/** @typedef {"good" | "warn" | "bad" | "neutral"} Tone */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** The API's messages begin in lower case. @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} count @param {string} one @param {string} [many] */
export const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;

/** @param {string} message @param {"check" | "alert"} [sign] */
export function toast(message, sign = "check") {
  const element = h("div", { className: "toast" }, icon(sign), message);
  fill(slot("toasts"), element);
  setTimeout(() => element.remove(), sign === "alert" ? 12_000 : 5000);
}

/**
 * Runs `work` unless the button is still busy with the last press. Disabling it would drop the focus.
 * @param {HTMLButtonElement} element
 * @param {() => unknown} work
 */
export async function whileBusy(element, work) {
  if (element.ariaDisabled) return;
  element.ariaDisabled = "true";
  try {
    await work();
  } finally {
    element.ariaDisabled = null;
  }
}

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {{ look?: "primary" | "danger" | "quiet", sign?: Icon, signOnly?: boolean }} [options]
 */
export function button(label, action, { look, sign, signOnly } = {}) {
  const element = h("button", { type: "button", className: `button ${look ?? ""}` }, sign && icon(sign));
  element.append(h("span", { className: signOnly ? "unseen" : "" }, label));
  element.onclick = ({ detail: clicks }) => {
    // The second click of a double click may land on a button of the page that the first one opened.
    if (clicks > 1) return;
    whileBusy(element, action).catch((error) => toast(messageOf(error), "alert"));
  };
  return element;
}

/** @param {Tone} tone @param {string} label @param {Icon} [sign] */
export const badge = (tone, label, sign) =>
  h("span", { className: `badge ${tone}` }, sign && icon(sign), label);

/** @param {Content[]} content */
export const muted = (...content) => h("span", { className: "muted" }, content);

/** @param {Content[]} content */
export const actions = (...content) => h("div", { className: "actions" }, content);

/** @param {Tone} tone @param {string} title @param {Content} text @param {Content} [action] */
export function banner(tone, title, text, action) {
  const words = h("div", {}, h("strong", {}, title), h("p", {}, text));
  return h("div", { className: `banner ${tone}` }, icon("alert"), words, action);
}

/** @param {{ title: string, status?: Content, about?: Content, back?: [string, string], tools?: Content }} parts */
export function pageHeader({ title, status, about, back, tools }) {
  const heading = h("div", { className: "title" }, h("h1", {}, h("bdi", {}, title)), status);
  return [
    back && h("a", { className: "back", href: back[1] }, icon("back"), back[0]),
    h("div", { className: "page-header" }, h("div", {}, heading, about && h("p", {}, about)), actions(tools)),
  ];
}

/** @param {string} title @param {Content} content @param {Content} [tools] */
export function card(title, content, tools) {
  return h("section", { className: "card" }, h("header", {}, h("h2", {}, title), actions(tools)), content);
}

/** @param {Content[]} content */
export const padded = (...content) => h("div", { className: "padded" }, content);

/** Rows without a value are left out. @param {Record<string, Content>} rows */
export function facts(rows) {
  const shown = Object.entries(rows).filter(([, value]) => value);
  return h(
    "dl",
    {},
    shown.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/** @param {Content} summary @param {Content[]} content */
export const disclosure = (summary, ...content) =>
  h("details", {}, h("summary", {}, summary), h("div", {}, content));

/** @param {Icon} sign @param {string} title @param {Content} text @param {Content} [action] */
export function emptyState(sign, title, text, action) {
  return h("div", { className: "empty" }, icon(sign), h("h2", {}, title), h("p", {}, text), action);
}

export const loading = () => h("div", { className: "loading", role: "status", ariaLabel: "Loading" });

/** @param {unknown} error @param {() => unknown} retry */
export function failure(error, retry) {
  const title = error instanceof ApiError && error.status === 404 ? "Not found" : "This could not be loaded";
  return h(
    "div",
    { role: "alert" },
    emptyState("alert", title, messageOf(error), button("Try again", retry)),
  );
}

/** @param {string} label @param {Control} control @param {string} [hint] */
export function field(label, control, hint) {
  control.id = newId();
  const help = hint && h("p", { className: "hint", id: newId() }, hint);
  if (help) control.setAttribute("aria-describedby", help.id);
  const caption = h("label", { htmlFor: control.id }, label);
  const ticked = control.type === "checkbox" || control.type === "radio";
  return h(
    "div",
    { className: ticked ? "tick" : "field" },
    ticked ? [control, caption] : [caption, control],
    help,
  );
}

/** For text that a browser should neither correct nor remember. @param {Partial<HTMLInputElement>} [properties] */
export const input = (properties) =>
  h("input", { autocomplete: "off", autocapitalize: "off", spellcheck: false, ...properties });

/** @param {string[][]} options Values and their labels. @param {string | null} [chosen] */
export function select(options, chosen) {
  return h(
    "select",
    {},
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** @param {string | undefined} value @param {string} placeholder */
export const textArea = (value, placeholder) =>
  h("textarea", { rows: 3, spellcheck: false, autocapitalize: "off", value: value ?? "", placeholder });

/** Two fields, side by side where there is room. @param {Content[]} content */
export const pair = (...content) => h("div", { className: "pair" }, content);
