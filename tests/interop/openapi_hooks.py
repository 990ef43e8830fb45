"""Schemathesis hooks that keep a fuzzed server on this machine.

The server really sends to the URLs that it is given, so every invented address is replaced
with one on a loopback listener before the request leaves.
"""

import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import schemathesis

ADDRESS_KEYS = {"url", "tokenurl", "$ref", "$dynamicref", "$recursiveref", "$schema", "$id"}


class Receiver(BaseHTTPRequestHandler):
    """Fails some deliveries, so that pending and failed ones are read back too."""

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response_only(500 if len(self.path) % 2 else 204)
        self.end_headers()


listener = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
threading.Thread(target=listener.serve_forever, daemon=True).start()
LOOPBACK = f"http://127.0.0.1:{listener.server_port}/"


def on_loopback(address):
    if isinstance(address, str) and address.startswith(LOOPBACK):
        return address
    return LOOPBACK + quote(str(address), safe="", errors="replace")


def rewritten(value):
    if isinstance(value, list):
        return [rewritten(item) for item in value]
    if isinstance(value, dict):
        return {
            key: on_loopback(item) if str(key).lower() in ADDRESS_KEYS else rewritten(item)
            for key, item in value.items()
        }
    return value


@schemathesis.hook
def before_call(context, case, kwargs):
    # A key that is used again gets the first answer, whose resource may since have been deleted.
    if re.fullmatch("[ -~]{1,256}", str((case.headers or {}).get("Idempotency-Key", ""))):
        case.headers["Idempotency-Key"] = str(uuid.uuid4())
    if isinstance(case.body, list):
        # A parser may fill fields by position, so any item could become the URL.
        case.body = [on_loopback(item) for item in case.body]
    elif isinstance(case.body, dict):
        case.body = rewritten(case.body)
    elif "url" in repr(case.body).lower():
        # Text or bytes that might read as JSON.
        case.body = ""
