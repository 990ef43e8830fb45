// The API's answers, as far as the portal reads them. Only the type checker sees this file.

/** JSON kept as the text that the server sent. */
export type JsonText = string;

export interface Me {
  kind: "admin" | "key" | "token";
  tenant?: string;
  tenantName?: string;
  scopes: string[];
  readOnly: boolean;
  awsDestinations: boolean;
  chatProfiles: string[];
}

export interface List<Item> {
  items: Item[];
  next: string | null;
}

export interface Tenant {
  id: string;
  name?: string;
}

export interface Webhook {
  id: string;
  url: string | null;
  aws: { target: string; roleArn: string } | null;
  name: string | null;
  state: "healthy" | "failing" | "paused" | "inactive" | "disabled";
  waiting: number;
  oldestWaitingAt: string | null;
  active: boolean;
  paused: boolean;
  disabledReason?: string;
  failingSince?: string;
  events: string[];
  profile: string;
  /** Only in the answer that generated it. */
  secret?: string;
  publicKey?: string;
  headers: Record<string, string>;
  /** Null while it follows its profile. */
  retry: { delaysSeconds: number[] } | null;
  timeoutSeconds: number;
  ordered: boolean;
  rateLimit: number | null;
  maxConcurrency: number | null;
  filter: JsonText;
  channels: string[];
  body: JsonText;
  contentType: string;
  successStatuses: string[];
  oauth2: {
    tokenUrl: string;
    clientId: string;
    clientSecret: string;
    scope?: string;
    audience?: string;
  } | null;
  tls: { clientCertificate?: string; clientKey?: string; trust?: string } | null;
  metadata: Record<string, string>;
  disableAfterSeconds: number | null;
  createdAt: string;
}

export interface Delivery {
  id: string;
  webhookId: string;
  url: string;
  eventId: string;
  event: string;
  seq: number;
  status: "pending" | "delivered" | "failed";
  attempts: number;
  nextAttemptAt: string | null;
  underWay: boolean;
  heldBy?: "paused" | "order" | "rate_limit" | "receiver_down" | "concurrency";
  waitingFor?: string;
  resolvedBy?: string;
  lastStatusCode?: number;
  lastError?: string;
  redeliveryOf?: string;
  createdAt: string;
  updatedAt: string;
  attemptLog?: Attempt[];
}

export interface Attempt {
  attempt: number;
  at: string;
  url: string;
  location?: string;
  statusCode?: number;
  responseBody?: string;
  error?: string;
  errorCode?: string;
  durationMs: number;
  requestHeaders?: Record<string, string>;
}

export interface Job {
  id: string;
  status: "running" | "done" | "failed";
  found: number;
}

export interface LogEntry {
  seq: number;
  eventId: string;
  event: string;
  createdAt: string;
  data: JsonText;
}

export interface LogPage {
  events: LogEntry[];
  next: number;
  more: boolean;
  latest: number;
}

export interface EventType {
  event: string;
  description?: string;
  schema?: JsonText;
  example?: JsonText;
  pollOnly?: boolean;
  registered?: boolean;
}

export interface Profile {
  name: string;
  body: unknown;
  headers: Record<string, string>;
  retry: { delaysSeconds: number[]; deadlineSeconds?: number };
  signature: {
    algorithm: "hmac-sha256" | "hmac-sha512" | "hmac-sha1" | "ed25519";
    content: string;
    encoding: "hex" | "base64";
    key: "text" | "whsec";
    separator?: string;
  };
}

/** Anything that can stand inside an element. A string is always text. */
export type Content = Node | string | false | null | undefined | Content[];

/** Builds a page. `signal` aborts when the visitor leaves it. */
export type Page = (visit: { id: string; query: URLSearchParams; signal: AbortSignal }) => Promise<Content>;
