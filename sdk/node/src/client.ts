import { randomUUID } from "node:crypto";

import { HookwellError } from "./errors.js";
import { type Connection, pause, request } from "./http.js";

export interface ClientOptions {
  /** Default: `HOOKWELL_URL`. */
  url?: string;
  /** The admin key, a key or a tenant token. Default: `HOOKWELL_KEY`. */
  key?: string;
  /** For each attempt. Default 30. */
  timeoutSeconds?: number;
  /** Default 4. */
  maxRetries?: number;
}

export interface NewEvent {
  event: string;
  /** Any JSON value, or a {@link RawJson}. */
  data: unknown;
  /** The idempotency key. Default: a new UUID, which all retries of the call share. */
  eventId?: string;
  recipients?: readonly string[];
  tags?: readonly string[];
  /** A webhook that has channels gets it only if one of them is among these. */
  channels?: readonly string[];
}

export interface Published {
  seq: number;
  eventId: string;
  event: string;
  createdAt: string;
}

export interface LogEntry<Data = unknown> extends Published {
  tenant: string;
  data: Data;
}

export interface EventsOptions {
  /** Start after this `seq`. Default: at the oldest event that is still kept. */
  since?: number;
  /** Wait for new events instead of ending. */
  follow?: boolean;
  /** The pause between polls while following. Default 1. */
  pollSeconds?: number;
  /** Go on past events that expired unread, instead of throwing `truncated`. */
  allowTruncated?: boolean;
  signal?: AbortSignal;
}

interface Page<Data> {
  events: LogEntry<Data>[];
  next: number;
  more: boolean;
  truncated: boolean;
}

/** A payload that is JSON text already. Its bytes reach receivers unchanged. */
export class RawJson {
  constructor(readonly text: string) {
    // Anything but one JSON value could add fields to the request around it.
    JSON.parse(text);
  }

  toJSON(): never {
    throw new TypeError("RawJson must be the whole of data, not a part of it");
  }
}

export class Hookwell {
  readonly #connection: Connection;

  constructor(options: ClientOptions = {}) {
    const { timeoutSeconds = 30, maxRetries = 4 } = options;
    const url = (options.url ?? process.env.HOOKWELL_URL ?? "").trim().replace(/\/+$/, "");
    const key = (options.key ?? process.env.HOOKWELL_KEY ?? "").trim();
    if (!/^https?:\/\/[^@?#]+$/i.test(url) || !URL.canParse(url)) {
      throw new TypeError("Pass url or set HOOKWELL_URL, like https://hookwell.example.com");
    }
    if (!/^[ -~]+$/.test(key)) throw new TypeError("Pass key or set HOOKWELL_KEY, as one line of ASCII");
    const headers = new Headers({ authorization: `Bearer ${key}`, "content-type": "application/json" });
    this.#connection = { url, headers, timeoutSeconds, maxRetries };
  }

  /** Publishes one event, and resolves once it is durable. */
  async publish(tenant: string, event: NewEvent, options: { signal?: AbortSignal } = {}): Promise<Published> {
    const { eventId, json } = encode(event);
    return this.#post(eventsPath(tenant), json, [eventId], options.signal);
  }

  /** Publishes up to 100 events, with `seq` rising in the order given. */
  async publishBatch(
    tenant: string,
    events: readonly NewEvent[],
    options: { signal?: AbortSignal } = {},
  ): Promise<Published[]> {
    if (events.length === 0) return [];
    const encoded = events.map(encode);
    const body = `{"events":[${encoded.map(({ json }) => json).join()}]}`;
    const eventIds = encoded.map(({ eventId }) => eventId);
    const path = `${eventsPath(tenant)}/batch`;
    return (await this.#post<{ events: Published[] }>(path, body, eventIds, options.signal)).events;
  }

  /** Iterates a tenant's log, oldest first. To resume later, pass the last `seq` handled as `since`. */
  async *events<Data = unknown>(tenant: string, options: EventsOptions = {}): AsyncGenerator<LogEntry<Data>, void> {
    const { follow = false, pollSeconds = 1, allowTruncated = false, signal } = options;
    let since = options.since ?? 0;
    // What expired before a reader without `since` began is no loss to it.
    let begun = options.since !== undefined;
    for (;;) {
      const path = `${eventsPath(tenant)}?since=${encodeURIComponent(since)}&limit=100`;
      const page = await request<Page<Data>>(this.#connection, { path, signal });
      if (page.truncated && begun && !allowTruncated) {
        throw new HookwellError("truncated", `Events after seq ${since} have expired; set allowTruncated to skip them`);
      }
      yield* page.events;
      if (!page.more && !follow) return;
      // A page can stand still for a moment, behind a publish that has its number and is not yet written.
      if (!page.more || page.next === since) await pause(pollSeconds, signal);
      begun ||= page.events.length > 0 || !page.more;
      since = page.next;
    }
  }

  async #post<Answer>(path: string, body: string, eventIds: string[], signal?: AbortSignal): Promise<Answer> {
    try {
      return await request<Answer>(this.#connection, { path, body, signal });
    } catch (error) {
      if (error instanceof HookwellError) error.eventIds = eventIds;
      throw error;
    }
  }
}

function eventsPath(tenant: string): string {
  // Otherwise a missing id would quietly make a tenant named "undefined".
  if (typeof tenant !== "string" || !tenant) throw new TypeError("tenant must be a non-empty string");
  return `/v1/tenants/${encodeURIComponent(tenant)}/events`;
}

function encode({ data, ...fields }: NewEvent): { eventId: string; json: string } {
  const payload = data instanceof RawJson ? data.text : (JSON.stringify(data) as string | undefined);
  if (payload === undefined) throw new TypeError("data must be a JSON value; use null for none");
  const eventId = fields.eventId ?? randomUUID();
  return { eventId, json: `${JSON.stringify({ ...fields, eventId }).slice(0, -1)},"data":${payload}}` };
}
