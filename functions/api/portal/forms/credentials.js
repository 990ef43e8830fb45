// How a request proves itself to an endpoint: OAuth2, and TLS certificates.

/** @import { Webhook } from "../types.js" */
import { h } from "../ui/dom.js";
import { disclosure, field, input, pair, textArea } from "../ui/widgets.js";

/** A stored secret reads as a mask, and sending the mask back keeps it. @param {Partial<Webhook>} webhook */
export function credentialFields({ oauth2, tls }) {
  const client = {
    tokenUrl: input({
      inputMode: "url",
      value: oauth2?.tokenUrl ?? "",
      placeholder: "https://login.example.com/token",
    }),
    clientId: input({ value: oauth2?.clientId ?? "" }),
    clientSecret: input({ value: oauth2?.clientSecret ?? "" }),
    scope: input({ value: oauth2?.scope ?? "", placeholder: "Optional" }),
    audience: input({ value: oauth2?.audience ?? "", placeholder: "Optional" }),
  };
  const pem = {
    clientCertificate: textArea(tls?.clientCertificate, "-----BEGIN CERTIFICATE-----"),
    clientKey: textArea(tls?.clientKey, "-----BEGIN PRIVATE KEY-----"),
    trust: textArea(tls?.trust, "-----BEGIN CERTIFICATE-----"),
  };
  for (const secret of [client.clientSecret, pem.clientKey]) secret.onfocus = () => secret.select();
  return {
    content: [
      disclosure(
        "OAuth2",
        h(
          "p",
          { className: "hint" },
          "Each request then carries a token, got with these client credentials.",
        ),
        field("Token URL", client.tokenUrl),
        pair(field("Client ID", client.clientId), field("Client secret", client.clientSecret)),
        pair(field("Scope", client.scope), field("Audience", client.audience)),
      ),
      disclosure(
        "Certificates",
        field(
          "Client certificate",
          pem.clientCertificate,
          "For an endpoint that asks for one, with its intermediates.",
        ),
        field("Client key", pem.clientKey, "Without a passphrase. It is stored encrypted."),
        field(
          "Trusted authority",
          pem.trust,
          "Your private authority, or your endpoint's self-signed certificate.",
        ),
      ),
    ],
    readers: { oauth2: () => objectOrNull(client), tls: () => objectOrNull(pem) },
  };
}

/** @param {Record<string, { value: string }>} controls */
function objectOrNull(controls) {
  const values = Object.entries(controls).map(([name, { value }]) => [name, value.trim()]);
  return JSON.stringify(values.some(([, value]) => value) ? Object.fromEntries(values) : null);
}
