// Calls to the API, and whom they are made for. The credential travels only as a header, never as a
// cookie, so another site cannot make a visitor's browser act.

/** @import { EventType, List, Me, Webhook } from "./types.js" */
import { parseKeeping } from "./json.js";

/** Where answers hold users' own JSON. */
const EXACT = ["data", "events.data", "filter", "items.filter", "items.example", "items.schema"];
/** Other answers have a `body` too, which is not the customer's. */
const EXACT_IN_WEBHOOKS = [...EXACT, "body", "items.body"];
const OF_WEBHOOKS = /^tenants\/[^/]+\/webhooks(\/[^/]+)?(\?|$)/;
const TIMEOUT_MS = 35_000;

export const session = {
  credential: "",
  /** @type {Me | undefined} */
  me: undefined,
  tenant: "",
  /** Whose dialogs and answers may be shown. It outlasts a link that expires, as a new secret must. */
  owner: "",
  /** Settles once it is known whose link is being opened. */
  opening: Promise.resolve(),
  /** @type {(refusal: ApiError) => void} */
  onRefused() {},
};

export const isOperator = () => session.me?.kind === "admin";
export const mayChange = () => !session.me?.readOnly;

export class ApiError extends Error {
  /** @param {number} status @param {string} code @param {string} detail */
  constructor(status, code, detail) {
    super(detail);
    this.status = status;
    this.code = code;
  }
}

/**
 * Never settles if the page has passed to another tenant meanwhile, so that whatever waits for it can
 * neither show the answer nor go on to act.
 * @param {string} method
 * @param {string} path Below /v1.
 * @param {string} [body] JSON text.
 * @returns {Promise<any>}
 */
export function call(method, path, body) {
  const { tenant } = session;
  return send(method, path, body).finally(async () => {
    if (!tenant) return;
    await session.opening;
    if (tenant !== session.owner) await new Promise(() => {});
  });
}

/** The keys of the POSTs that have not succeeded yet. @type {Map<string, string>} */
const unanswered = new Map();

/** Sending the same again after a lost answer uses the same key, and so has one effect. @param {string} request */
function keyFor(request) {
  // randomUUID is missing from a page that is served over plain http.
  const key = unanswered.get(request) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  unanswered.set(request, key);
  return key;
}

/** @param {string} method @param {string} path @param {string} [body] */
async function send(method, path, body) {
  const { credential } = session;
  const request = `${method} ${path} ${body}`;
  const { status, ok, text } = await fetch(`v1/${path}`, {
    method,
    body,
    headers: {
      authorization: `Bearer ${credential}`,
      ...(body && { "content-type": "application/json" }),
      ...(method === "POST" && { "idempotency-key": keyFor(request) }),
    },
    credentials: "omit",
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  })
    .then(async (response) => ({ status: response.status, ok: response.ok, text: await response.text() }))
    .catch(() => {
      throw new ApiError(
        0,
        "unreachable",
        "The server could not be reached. Check your connection and try again.",
      );
    });
  if (ok) unanswered.delete(request);
  if (ok) return text && parseKeeping(text, OF_WEBHOOKS.test(path) ? EXACT_IN_WEBHOOKS : EXACT);
  const error = problem(status, text);
  if (status === 401 && session.me && credential === session.credential) session.onRefused(error);
  throw error;
}

/** @param {number} status @param {string} text */
function problem(status, text) {
  const unexplained = `The server answered with status ${status}. Try again in a moment.`;
  try {
    const { code = "", detail = unexplained } = JSON.parse(text);
    return new ApiError(status, code, detail);
  } catch {
    // A gateway in front of the API answered.
    return new ApiError(status, "", unexplained);
  }
}

/**
 * Adds the parameters that have a value.
 * @param {string} path
 * @param {Record<string, string | number | null | undefined>} query
 */
export function withQuery(path, query) {
  const pairs = Object.entries(query).filter(([, value]) => value || value === 0);
  return pairs.length
    ? `${path}?${new URLSearchParams(pairs.map(([name, value]) => [name, `${value}`]))}`
    : path;
}

/** @param {string} path Below the current tenant. */
export const own = (path) => `tenants/${encodeURIComponent(session.tenant)}/${path}`;

/** @param {string} path @param {Parameters<typeof withQuery>[1]} [query] */
export const get = (path, query = {}) => call("GET", withQuery(path, query));

/** @param {string} path @param {object} [body] */
export const post = (path, body = {}) => call("POST", path, JSON.stringify(body));

/** For `catch`: turns a 404 into undefined. @param {unknown} error */
export function ifMissing(error) {
  if (error instanceof ApiError && error.status === 404) return undefined;
  throw error;
}

/**
 * One page of a list. A filtered page can be short while more follow, so this reads on a little.
 * @param {string} path
 * @param {Record<string, string | number | null | undefined> & { limit: number }} query
 * @returns {Promise<List<any>>}
 */
export async function listPage(path, query) {
  let { items, next } = await get(path, query);
  for (let reads = 1; next && items.length < query.limit && reads < 5; reads++) {
    const page = await get(path, { ...query, limit: query.limit - items.length, before: next });
    [items, next] = [items.concat(page.items), page.next];
  }
  return { items, next };
}

/** @param {string} path @returns {Promise<any[]>} */
export async function listAll(path) {
  const items = [];
  let before;
  do {
    const page = await get(path, { limit: 100, before });
    items.push(...page.items);
    before = page.next;
  } while (before);
  return items;
}

/** @returns {Promise<Webhook[]>} */
export const allWebhooks = () => listAll(own("webhooks"));

/** @returns {Promise<EventType[]>} */
export const catalog = async () =>
  (await listAll("events/catalog")).sort((a, b) => a.event.localeCompare(b.event));
