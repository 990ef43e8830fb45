// Modal dialogs, and forms that report their own errors.

/** @import { Content } from "../types.js" */
import { fill, h, icon, newId } from "./dom.js";
import { button, messageOf, whileBusy } from "./widgets.js";

export const PAGE_LEFT = "page left";

/**
 * @param {string} title
 * @param {(close: () => void) => Content} build
 * @param {string} [className] `wide`; `lasting` keeps it open when the page beneath changes.
 * @returns {AbortSignal} Aborts when it closes, with the reason `PAGE_LEFT` if the visitor did not close it.
 */
export function openDialog(title, build, className = "") {
  const heading = h("h2", { id: newId() }, title);
  const dialog = h("dialog", { className });
  const life = new AbortController();
  dialog.onclose = () => {
    dialog.remove();
    life.abort(dialog.returnValue || undefined);
  };
  const close = () => dialog.close();
  const dismiss = button("Close", close, { look: "quiet", sign: "close", signOnly: true });
  dismiss.classList.add("dismiss");
  dialog.setAttribute("aria-labelledby", heading.id);
  document.body.append(fill(dialog, heading, build(close), dismiss));
  dialog.showModal();
  return life.signal;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog"))
    if (!dialog.classList.contains("lasting")) dialog.close(PAGE_LEFT);
}

/** Lasting ones too. */
export function removeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.remove();
}

/** @param {boolean} hidden */
export function hideDialogs(hidden) {
  for (const dialog of document.querySelectorAll("dialog")) dialog.style.display = hidden ? "none" : "";
}

/** @param {Content[]} content */
export const formBody = (...content) => h("div", { className: "form-body" }, content);

/**
 * A form that keeps what was typed when `submit` fails, and says why it did.
 * @param {{ content: Content, verb: string, submit: () => Promise<unknown>, cancel?: () => void, danger?: boolean }} parts
 */
export function form({ content, verb, submit, cancel, danger }) {
  const problem = h("div", { role: "alert" });
  const confirm = h("button", { className: `button primary ${danger ? "danger" : ""}` }, verb);
  const footer = h("footer", {}, problem, cancel && button("Cancel", cancel), confirm);
  const element = h("form", {}, formBody(content), footer);
  element.onsubmit = (event) => {
    event.preventDefault();
    fill(problem);
    whileBusy(confirm, submit).catch((error) =>
      fill(problem, icon("alert"), h("span", {}, messageOf(error))),
    );
  };
  // The browser cannot point at a bad value in a folded section.
  element.addEventListener("invalid", unfold, { capture: true });
  return element;
}

/** @param {Event} event */
function unfold({ target }) {
  if (target instanceof Element) target.closest("details")?.setAttribute("open", "");
}

/**
 * A dialog with one form. It closes once `submit` succeeds, and then `done` gets the result.
 * @template Result
 * @param {{ title: string, content: Content, verb: string, danger?: boolean, wide?: boolean,
 *   submit: () => Promise<Result>, done: (result: Result) => unknown }} parts
 */
export function formDialog({ title, wide, submit, done, ...parts }) {
  /** @param {() => void} close */
  const build = (close) =>
    form({
      ...parts,
      cancel: close,
      async submit() {
        const result = await submit();
        close();
        await done(result);
      },
    });
  return openDialog(title, build, wide ? "wide" : "");
}
