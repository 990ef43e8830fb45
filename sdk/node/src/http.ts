// Calls the API and retries. All the tries of a POST share one Idempotency-Key.

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { HookwellError } from "./errors.js";

const FIRST_BACKOFF_SECONDS = 0.25;
const MAX_BACKOFF_SECONDS = 8;
const MAX_RETRY_AFTER_SECONDS = 60;

export interface Connection {
  url: string;
  headers: Headers;
  timeoutSeconds: number;
  maxRetries: number;
}

interface Call {
  path: string;
  /** Makes the call a POST. */
  body?: string;
  signal?: AbortSignal | undefined;
}

type Outcome = { answer: object } | { error: HookwellError; retryAfter: number };

export async function request<Answer>(connection: Connection, call: Call): Promise<Answer> {
  const headers = new Headers(connection.headers);
  if (call.body !== undefined) headers.set("idempotency-key", randomUUID());
  for (let retries = 0; ; retries++) {
    const outcome = await attempt({ ...connection, headers }, call);
    if ("answer" in outcome) return outcome.answer as Answer;
    const { error, retryAfter } = outcome;
    if (!(retries < connection.maxRetries) || !isTransient(error) || retryAfter > MAX_RETRY_AFTER_SECONDS) throw error;
    const backoff = Math.min(FIRST_BACKOFF_SECONDS * 2 ** retries, MAX_BACKOFF_SECONDS);
    await pause(retryAfter + backoff * (0.5 + Math.random() / 2), call.signal);
  }
}

export async function pause(seconds: number, signal: AbortSignal | undefined): Promise<void> {
  // Reject with the signal's own reason, as an aborted fetch does.
  await sleep(seconds * 1000, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

function isTransient({ status }: HookwellError): boolean {
  return status === undefined || status === 408 || status === 429 || status >= 500;
}

async function attempt(connection: Connection, { path, body, signal }: Call): Promise<Outcome> {
  const timeout = AbortSignal.timeout(Math.ceil(connection.timeoutSeconds * 1000));
  let response: Response;
  let text: string;
  try {
    response = await fetch(connection.url + path, {
      method: body === undefined ? "GET" : "POST",
      headers: connection.headers,
      body,
      // Following would turn a publish into a GET, which also answers 200.
      redirect: "manual",
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    text = await response.text();
  } catch (cause) {
    signal?.throwIfAborted();
    const reason = String((cause as Error).cause ?? cause);
    const error = new HookwellError("network_error", `No answer from ${connection.url}: ${reason}`, { cause });
    return { error, retryAfter: 0 };
  }

  const { ok, status, headers } = response;
  const answer = parseObject(text);
  if (ok && answer) return { answer };
  const error =
    typeof answer?.code === "string" && typeof answer.detail === "string"
      ? new HookwellError(answer.code, answer.detail, { status })
      : new HookwellError("unexpected_response", `${connection.url} answered ${status}, not as Hookwell does`, {
          status,
        });
  return { error, retryAfter: Math.max(Number(headers.get("retry-after")) || 0, 0) };
}

function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return value && typeof value === "object" ? (value as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}
