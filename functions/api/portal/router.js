// Pages live in the URL's fragment, as in #/webhooks/ID?status=failed.

/** @import { Page } from "./types.js" */
import { isOperator, session, withQuery } from "./api.js";
import { fill, h, slot } from "./ui/dom.js";
import { closeDialogs } from "./ui/dialog.js";
import { failure, loading } from "./ui/widgets.js";

let visit = new AbortController();
/** @type {Page | undefined} */
let current;

export function place() {
  const [, section = "", id = "", query = ""] =
    /^#\/([\w-]*)(?:\/([\w-]+))?(?:\?(.*))?$/.exec(location.hash) ?? [];
  return { section, id, query: new URLSearchParams(query) };
}

/**
 * A link within the portal. An operator's links name the tenant, so they can be shared.
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
export const href = (path, query) =>
  withQuery(`#/${path}`, { tenant: isOperator() ? session.tenant : "", ...query });

/** @param {string} path @param {Record<string, string>} [query] */
export const go = (path, query) => location.assign(href(path, query));

/** Keeps filters in the address, for the back button. @param {Record<string, string>} query */
export function remember(query) {
  const { section, id } = place();
  history.replaceState(history.state, "", href(id ? `${section}/${id}` : section, query));
}

/** Takes the current page off the screen, and stops its work. */
export function clearPage() {
  visit.abort();
  closeDialogs();
  fill(slot("page"), loading());
  document.title = document.documentElement.dataset.name ?? "";
}

/** Leaves the current page for another. @param {Page} page */
export async function show(page) {
  const first = !current;
  current = page;
  clearPage();
  if (await refresh()) {
    scrollTo(0, 0);
    // Taking the focus on arrival would take it from the page that frames this one.
    if (!first && !document.querySelector("dialog[open]")) focusPage();
  }
}

/** Builds the current page again. Returns false if another took its place meanwhile. */
export async function refresh() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const content = await current?.({ ...place(), signal }).catch((error) => [
    h("h1", { className: "unseen" }, "Error"),
    failure(error, refresh),
  ]);
  if (signal.aborted) return false;
  const main = slot("page");
  const focused = main.contains(document.activeElement) && document.activeElement;
  fill(main, content);
  if (focused) {
    const twin = [...main.querySelectorAll("button")].find(
      (button) => button.textContent === focused.textContent,
    );
    if (twin) twin.focus({ preventScroll: true });
    else focusPage();
  }
  const { name } = document.documentElement.dataset;
  document.title = [main.querySelector("h1")?.textContent, name].filter(Boolean).join(" · ");
  return true;
}

function focusPage() {
  const heading = slot("page").querySelector("h1");
  heading?.setAttribute("tabindex", "-1");
  heading?.focus({ preventScroll: true });
}
