// Reads from a request's headers what was signed, and with which signatures.

import { SignatureVerificationError } from "./errors.js";

// In the order of detection.
const SIGNATURE_HEADERS = {
  standard: "webhook-signature",
  "standard-ed25519": "webhook-signature",
  svix: "webhook-signature",
  weave: "x-weave-signature",
  haystack: "x-haystack-signature",
  weaveos: "weaveos-signature",
  polpo: "x-polpo-signature",
  stripe: "stripe-signature",
  github: "x-hub-signature-256",
} as const;
const PROFILES = Object.keys(SIGNATURE_HEADERS) as Profile[];

export type Profile = keyof typeof SIGNATURE_HEADERS;

/** All of a request's headers (Node's, or a Fetch `Headers`), or its signature header's value. */
export type SignatureHeaders =
  | Readonly<Record<string, string | readonly string[] | undefined>>
  | Iterable<readonly [string, string]>
  | string
  | null
  | undefined;

export interface Signed {
  /** Standard Webhooks, whose keys are base64, or HMAC in hex under the secret's text. */
  scheme: "standard" | "hex";
  /** What stands before the body in the signed content. */
  prefix: string;
  timestamp?: number;
  signatures: string[];
}

export function readSigned(source: SignatureHeaders, pinned: Profile | undefined): Signed {
  if (pinned !== undefined && !PROFILES.includes(pinned)) {
    throw new TypeError(`profile must be one of ${PROFILES.join(", ")}`);
  }
  const headers = typeof source === "string" ? loneHeader(source, pinned) : byLowerCaseName(source);
  const required = (name: string): string => {
    const value = headers.get(name)?.trim();
    if (value) return value;
    const cure = typeof source === "string" ? "; pass all of the request's headers" : "";
    throw new SignatureVerificationError("missing_header", `The ${name} header is missing${cure}`);
  };
  const profile = pinned ?? PROFILES.find((name) => headers.has(SIGNATURE_HEADERS[name]));
  if (!profile) throw new SignatureVerificationError("missing_header", "The request has no signature header");
  const value = required(SIGNATURE_HEADERS[profile]);

  switch (profile) {
    case "standard":
    case "svix":
    case "standard-ed25519": {
      const id = required("webhook-id");
      // With a dot in the id, the same signed bytes could be cut into other fields.
      if (id.includes(".")) throw malformed("The webhook-id header holds a dot");
      return { scheme: "standard", ...timed(required("webhook-timestamp"), `${id}.`), signatures: value.split(/\s+/) };
    }
    case "weave":
      return { scheme: "hex", ...timed(required("x-weave-timestamp")), signatures: fields(value, "sha256") };
    case "github":
      return { scheme: "hex", prefix: "", signatures: fields(value, "sha256") };
    default:
      return { scheme: "hex", ...timed(fields(value, "t").join()), signatures: fields(value, "v1") };
  }
}

/** Names a header that was passed alone after its form. All `t=…,v1=…` profiles verify alike. */
function loneHeader(value: string, pinned: Profile | undefined): Map<string, string> {
  const form = /^\s*v1a?,/.test(value) ? "standard" : /^\s*sha256=/.test(value) ? "github" : "weaveos";
  return new Map(value.trim() ? [[SIGNATURE_HEADERS[pinned ?? form], value]] : []);
}

function byLowerCaseName(source: Exclude<SignatureHeaders, string>): Map<string, string> {
  const given = source ?? {};
  const entries = Symbol.iterator in given ? [...(given as Iterable<[string, unknown]>)] : Object.entries(given);
  return new Map(entries.filter(([, value]) => value).map(([name, value]) => [name.toLowerCase(), String(value)]));
}

/** The values of `name` in a list like `t=1,v1=ab,v1=cd`. */
function fields(header: string, name: string): string[] {
  const found = header
    .split(",")
    .map((field) => field.trim())
    .filter((field) => field.startsWith(`${name}=`));
  if (found.length === 0) throw malformed(`The signature header has no ${name}= field`);
  return found.map((field) => field.slice(name.length + 1));
}

function timed(timestamp: string, before = ""): { prefix: string; timestamp: number } {
  if (!/^[0-9]{1,15}$/.test(timestamp)) throw malformed("The timestamp is not one number of Unix seconds");
  return { prefix: `${before}${timestamp}.`, timestamp: Number(timestamp) };
}

function malformed(message: string): SignatureVerificationError {
  return new SignatureVerificationError("malformed_header", message);
}
