// Takes the credential, finds out what it opens, and shows the page that the address names.

/** @import { Page } from "./types.js" */
import { ApiError, get, isOperator, mayChange, session } from "./api.js";
import { catalogPage } from "./pages/catalog.js";
import { deliveriesPage } from "./pages/deliveries.js";
import { deliveryPage } from "./pages/delivery.js";
import { notice, signInPage, tenantsPage } from "./pages/entry.js";
import { eventPage, eventsPage } from "./pages/events.js";
import { webhookPage } from "./pages/webhook.js";
import { webhooksPage } from "./pages/webhooks.js";
import { clearPage, href, place, show } from "./router.js";
import { hideDialogs, removeDialogs } from "./ui/dialog.js";
import { fill, h, icon, slot } from "./ui/dom.js";
import { badge, button, failure } from "./ui/widgets.js";

/** @type {{ path: string, label: string, list: Page, item?: Page }[]} */
const SECTIONS = [
  { path: "webhooks", label: "Webhooks", list: webhooksPage, item: webhookPage },
  { path: "deliveries", label: "Deliveries", list: deliveriesPage, item: deliveryPage },
  { path: "events", label: "Events", list: eventsPage, item: eventPage },
  { path: "catalog", label: "Catalog", list: catalogPage },
];
const NEW_LINK = "Go back to the page that sent you here to get a new one.";

/** The token of the link that this page shows, or null for the operator's pages. @type {string | null} */
let link = null;

/**
 * Each history entry keeps its own link, so that Back and reload stay in its tenant. Storage would be shared
 * by all the entries and frames of a tab. The admin key is never kept.
 * @param {string | null} token
 * @param {string} [address]
 */
function keepLink(token, address) {
  link = token;
  history.replaceState({ link }, "", address);
}

/** Takes the link from the address, or else the history entry. A new entry goes on with the present one. */
function takeLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token !== null) keepLink(token, location.pathname + location.search);
  else keepLink(history.state ? history.state.link : link);
}

function start() {
  if (link === null) signOut();
  else openLink(link);
}

/** @param {string} credential */
async function signIn(credential) {
  Object.assign(session, { credential, me: undefined });
  // fetch would refuse such a header, and that would read as a network failure.
  if (!/^[!-~]+$/.test(credential)) throw new ApiError(401, "", "That is not a key.");
  const me = await get("me");
  if (session.credential !== credential) return;
  session.me = me;
  if (me.kind === "token") keepLink(credential);
  route();
}

/** @param {string} token */
function openLink(token) {
  endSession();
  // A new secret must survive the renewal of a link, but this one may be another tenant's.
  hideDialogs(true);
  session.opening = signIn(token).catch((error) => {
    if (link !== token) return;
    passTo("");
    if (error instanceof ApiError && error.status === 401) linkRefused(error);
    else leave(async () => failure(error, () => openLink(token)));
  });
}

/** Removes what another tenant has left above the page. @param {string} tenant */
function passTo(tenant) {
  if (tenant === session.owner) return hideDialogs(false);
  session.owner = tenant;
  removeDialogs();
  fill(slot("toasts"));
}

/** @param {ApiError} refusal */
function linkRefused(refusal) {
  const expired = refusal.code === "token_expired";
  const title = expired ? "This link has expired" : "This link does not work";
  const why = expired
    ? "Links to this page last only a short while."
    : "It is incomplete, or it was revoked.";
  leave(notice(title, `${why} ${NEW_LINK}`));
}

function signOut() {
  keepLink(null);
  passTo("");
  leave(signInPage(signIn));
}

function endSession() {
  Object.assign(session, { credential: "", me: undefined, tenant: "" });
  fill(slot("account"));
  fill(slot("sections"));
  fill(slot("toasts"));
  clearPage();
}

/** @param {Page} page */
function leave(page) {
  endSession();
  show(page);
}

function route() {
  const { me } = session;
  if (!me) return;
  if (!isOperator() && !(me.tenant && me.scopes.includes("admin"))) {
    passTo("");
    return leave(notice("This credential does not open the portal", "Use a portal link, or the admin key."));
  }
  const { section: path, id, query } = place();
  const section = SECTIONS.find((section) => section.path === path) ?? SECTIONS[0];
  session.tenant = me.tenant ?? query.get("tenant") ?? "";
  passTo(session.tenant);
  fill(slot("account"), isOperator() ? operatorMenu() : customerMenu());
  fill(slot("sections"), session.tenant && tabs(section.path));
  show(session.tenant ? (id && section.item) || section.list : tenantsPage);
}

const customerMenu = () => [
  h("bdi", { className: "tenant" }, session.me?.tenantName || session.tenant),
  !mayChange() && badge("neutral", "Read-only"),
];

const operatorMenu = () => [
  session.tenant &&
    h(
      "a",
      { className: "button", href: "#/", title: "Switch tenant" },
      h("bdi", {}, session.tenant),
      icon("switch"),
    ),
  button("Sign out", signOut, { look: "quiet" }),
];

/** @param {string} currentPath */
function tabs(currentPath) {
  const links = SECTIONS.map(({ path, label }) =>
    h("a", { href: href(path), ariaCurrent: path === currentPath ? "page" : null }, label),
  );
  return h("nav", { ariaLabel: "Sections" }, links);
}

/** Sets the team's colour, and whichever of black and white reads better on it. @param {string} color */
function applyBrand(color) {
  const channels = /^#(..)(..)(..)$/.exec(color)?.slice(1);
  if (!channels) return;
  const [red, green, blue] = channels.map((hex) => ((parseInt(hex, 16) / 255 + 0.055) / 1.055) ** 2.4);
  const luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  document.documentElement.style.setProperty("--brand", color);
  document.documentElement.style.setProperty("--on-brand", luminance > 0.179 ? "#000" : "#fff");
}

applyBrand(document.documentElement.dataset.color ?? "");
session.onRefused = (refusal) => (isOperator() ? signOut() : linkRefused(refusal));

// This also comes when only the fragment is set, which is how a framing page renews a link.
addEventListener("popstate", () => {
  const before = link;
  takeLink();
  if (link !== before) start();
});
addEventListener("hashchange", route);

takeLink();
start();
