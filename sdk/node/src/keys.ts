// The sender of a request chooses its headers, so the secret decides which algorithm may run.

import { createHmac, createPublicKey, timingSafeEqual, verify } from "node:crypto";

import type { Profile, Signed } from "./signed.js";

// Rotations make up to four. Each costs a pass over the body, so a stranger may not send hundreds.
const MAX_ED25519_SIGNATURES = 8;

export type Check = (content: Buffer) => boolean;

/** How `secret` checks these signatures, or nothing if it is not a key for them. */
export function checkWith(secret: string, signed: Signed, pinned: Profile | undefined): Check | undefined {
  if (signed.scheme === "hex") {
    // Anyone could sign with a public key's text, quoted or padded as it may be.
    if (secret.includes("whpk_")) return undefined;
    const signatures = signed.signatures.map((signature) => signature.toLowerCase());
    return (content) => isAmong(hmac(secret, content).toString("hex"), signatures);
  }
  const shared = decode(secret, "whsec_");
  if (shared.length >= 24 && pinned !== "standard-ed25519") {
    return (content) => isAmong(`v1,${hmac(shared, content).toString("base64")}`, signed.signatures);
  }
  const point = decode(secret, "whpk_");
  if (point.length === 32 && pinned !== "standard" && pinned !== "svix") {
    const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: point.toString("base64url") } });
    const signatures = signed.signatures.map((signature) => decode(signature, "v1a,")).filter((s) => s.length === 64);
    return (content) => signatures.slice(0, MAX_ED25519_SIGNATURES).some((s) => verify(null, content, key, s));
  }
  return undefined;
}

function hmac(key: string | Buffer, content: Buffer): Buffer {
  return createHmac("sha256", key).update(content).digest();
}

function isAmong(expected: string, signatures: string[]): boolean {
  const wanted = Buffer.from(expected);
  return signatures.map((s) => Buffer.from(s)).some((s) => s.length === wanted.length && timingSafeEqual(s, wanted));
}

/** The bytes of `prefix` + base64, or none if the text is anything else. */
function decode(text: string, prefix: string): Buffer {
  const encoded = text.slice(prefix.length);
  return Buffer.from(text.startsWith(prefix) && /^[A-Za-z0-9+/]+={0,2}$/.test(encoded) ? encoded : "", "base64");
}
