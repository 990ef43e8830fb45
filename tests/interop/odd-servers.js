// Loopback servers with the quirks of real ones. Each is a function of its socket and the requests so far on it.

import { execFileSync } from "node:child_process";
import { constants } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import net from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import tls from "node:tls";

const folder = mkdtempSync(join(tmpdir(), "hookwell-odd-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

/** A self-signed certificate for 127.0.0.1, whose key is made with these flags of `openssl req`. */
function certificate(flags) {
  const [file, keyFile] = ["cert", "key"].map((kind) => join(folder, `${flags.replace(/\W/g, "")}.${kind}`));
  const subject = ["-subj", "/CN=odd", "-addext", "subjectAltName=IP:127.0.0.1"];
  const made = ["-x509", "-nodes", "-out", file, "-keyout", keyFile, ...subject];
  execFileSync("openssl", ["req", ...made, "-newkey", ...flags.split(" ")], { stdio: "pipe" });
  return { file, cert: readFileSync(file, "utf8"), key: readFileSync(keyFile, "utf8") };
}
const RSA = certificate("rsa:2048");
const curve = (name) => certificate(`ec -pkeyopt ec_paramgen_curve:${name}`);

const OK = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
const says = (text) => ({ answer: (socket) => socket.end(text, "latin1") });
const withHeaders = (lines) => says(`HTTP/1.1 200 OK\r\n${lines}\r\nContent-Length: 2\r\n\r\nok`);
const manyHeaders = (count) => withHeaders(Array.from({ length: count }, (_, n) => `X-${n}: ${n}`).join("\r\n"));
const secure = (options, more = says(OK)) => ({ tls: { ...RSA, ...options }, ...more });
const only12 = (ciphers, options) => secure({ maxVersion: "TLSv1.2", ciphers, dhparam: "auto", ...options });
const closesWhenReused = (close) => ({
  requests: 2,
  answer: (socket, earlier) => (earlier ? close(socket) : socket.write(OK)),
});
const renegotiates = (rejectUnauthorized) => ({
  answer: (socket) =>
    socket.renegotiate({ requestCert: true, rejectUnauthorized }, (error) => error || socket.end(OK)),
});

/** Hookwell must read a 200 from each of these. */
export const REACHED = {
  "a space before the colon": withHeaders("X-Frame-Options : DENY"),
  "a space in a header's name": withHeaders("X Powered By: PHP"),
  "a line with no colon": withHeaders("this is not a header"),
  "an empty header name": withHeaders(": nothing"),
  "a folded header": withHeaders("X-Long: one\r\n  two"),
  "a first header that is indented": withHeaders(" X-First: 1"),
  "Latin-1 in a name and a value": withHeaders("X-Caf\xe9: 1\r\nX-Name: Zo\xeb"),
  "a control character in a value": withHeaders("X-Odd: a\x01b\x7f"),
  "a second status line": withHeaders("HTTP/1.1 200 OK"),
  "101 headers": manyHeaders(101),
  "3,000 headers": manyHeaders(3000),
  "a header of 90 KB": withHeaders(`Set-Cookie: ${"x".repeat(90_000)}`),
  "the same Content-Length twice": withHeaders("Content-Length: 2"),
  "an unknown Content-Encoding": withHeaders("Content-Encoding: UTF-8"),
  "line ends without CR": says("HTTP/1.1 200 OK\nContent-Length: 0\n\n"),
  "no reason phrase": says("HTTP/1.1 200\r\nContent-Length: 0\r\n\r\n"),
  "a Latin-1 reason phrase": says("HTTP/1.1 200 Re\xe7u\r\nContent-Length: 0\r\n\r\n"),
  "HTTP/1.0, with a body that ends at the close": says("HTTP/1.0 200 OK\r\n\r\nok"),
  "interim answers that were not asked for": says(`HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\n\r\n${OK}`),
  "a body shorter than its length": says("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nok"),
  "a body longer than its length": says("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nok, and more"),
  "broken chunks": says("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nok"),
  "chunks and a length": says("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Length: 9\r\n\r\n0\r\n\r\n"),
  "Transfer-Encoding: identity": says("HTTP/1.1 200 OK\r\nTransfer-Encoding: identity\r\n\r\nok"),
  "Host wanted first": {
    answer: (socket, _, head) => socket.end(/^.*\r\nhost:/i.test(head) ? OK : OK.replace("200", "400")),
  },
  "a close when the connection is used again": closesWhenReused((socket) => socket.end()),
  "a reset when the connection is used again": closesWhenReused((socket) => socket.resetAndDestroy()),
  "a TLS close when the connection is used again": secure({}, closesWhenReused((socket) => socket.end())),
  "no TLS goodbye when the connection is used again": secure({}, closesWhenReused((socket) => socket.destroy())),
  "TLS 1.3 alone": secure({ minVersion: "TLSv1.3" }),
  "ECDHE with CBC and SHA-384": only12("ECDHE-RSA-AES256-SHA384"),
  "ECDHE with CBC and SHA-1": only12("ECDHE-RSA-AES128-SHA"),
  "ECDSA with CBC": only12("ECDHE-ECDSA-AES128-SHA256", curve("P-256")),
  "finite-field DHE": only12("DHE-RSA-AES256-GCM-SHA384"),
  "RSA key exchange with GCM": only12("AES128-GCM-SHA256"),
  "RSA key exchange with CBC": only12("AES256-SHA"),
  "key exchange on P-521 alone": secure({ ecdhCurve: "P-521" }),
  "a P-521 key": secure(curve("P-521")),
  "an RSA-PSS key": secure(certificate("rsa-pss")),
  "an Ed25519 key": secure(certificate("ed25519")),
  "ALPN with HTTP/1.1 alone": secure({ ALPNProtocols: ["http/1.1"] }),
  "an optional client certificate": secure({ requestCert: true, rejectUnauthorized: false }),
  "renegotiation for an optional client certificate": secure({ maxVersion: "TLSv1.2" }, renegotiates(false)),
  "renegotiation for a client certificate": {
    // As on Apache and IIS. A resumed session would skip the certificate.
    ...secure(
      { maxVersion: "TLSv1.2", ca: RSA.cert, secureOptions: constants.SSL_OP_NO_SESSION_RESUMPTION_ON_RENEGOTIATION },
      renegotiates(true),
    ),
    client: RSA,
  },
  "old suites beside modern ones": secure(
    { maxVersion: "TLSv1.2", ciphers: "AES256-SHA:ECDHE-RSA-AES128-GCM-SHA256", honorCipherOrder: false },
    { answer: (socket) => socket.end(/ECDHE.*GCM/.test(socket.getCipher().name) ? OK : OK.replace("200", "400")) },
  ),
};

/** Hookwell must fail on each of these, with these words. curl does too. */
export const REFUSED = {
  "TLS 1.1 alone": [secure({ minVersion: "TLSv1", maxVersion: "TLSv1.1", ciphers: "ALL@SECLEVEL=0" }), "no TLS 1.2"],
  "a 1,024-bit key": [secure({ ...certificate("rsa:1024"), ciphers: "DEFAULT@SECLEVEL=0" }), "too weak"],
  "a client certificate that is wanted": [secure({ requestCert: true }), "client certificate"],
  "a close in place of an answer": [says(""), "closed the connection"],
  "an answer that is not HTTP": [says("220 mail.example.com ESMTP\r\n"), "not valid HTTP"],
};

/** Some versions of curl read these, but the HTTP library hands over no status. docs/receivers.md lists them. */
export const UNREADABLE = {
  "two different lengths": withHeaders("Content-Length: 3"),
  "a length that is no number": says("HTTP/1.1 200 OK\r\nContent-Length: 2 bytes\r\n\r\nok"),
  "chunks in HTTP/1.0": says("HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
  "a status line with two spaces": says("HTTP/1.1  200 OK\r\nContent-Length: 0\r\n\r\n"),
  "a close before the empty line": says("HTTP/1.1 200 OK\r\nX-Last: 1\r\n"),
};

/** Returns its URL, and `answered`, which counts the requests that it has acted on. */
export async function start(t, { tls: options, answer, requests }) {
  const started = { answered: 0 };
  function serve(socket) {
    let [received, earlier] = ["", 0];
    socket.on("error", () => {}).setEncoding("latin1");
    t.after(() => socket.destroy());
    socket.on("data", (chunk) => {
      received += chunk;
      const [head, body] = received.split("\r\n\r\n");
      if (!(body?.length >= /content-length: (\d+)/i.exec(head)?.[1])) return;
      received = "";
      if (!(requests && earlier)) started.answered++;
      answer(socket, earlier++, head);
    });
  }
  const server = options ? tls.createServer(options, serve) : net.createServer(serve);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return Object.assign(started, { url: `http${options ? "s" : ""}://127.0.0.1:${server.address().port}/hook` });
}
