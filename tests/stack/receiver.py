"""A webhook receiver on loopback that answers as the test tells it to."""

import contextlib
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook
from waiting import eventually


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes
    status: int

    def verified(self, secret):
        """The parsed body, if the Standard Webhooks library accepts the signature."""
        return Webhook(secret).verify(self.body, self.headers)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        usual = 503 if self.path in self.server.failing_paths else 204
        status = self.server.statuses.pop(0) if self.server.statuses else usual
        self.server.requests.append(Request(self.path, headers, body, status))
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """It has its port from the start, and refuses connections outside `listening`."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = self.origin + "/hook"
        self.requests = []
        self.statuses = []
        self.failing_paths = set()

    @contextlib.contextmanager
    def listening(self):
        self.server_activate()
        threading.Thread(target=self.serve_forever, daemon=True).start()
        try:
            yield self
        finally:
            self.shutdown()

    def accepted(self, path):
        return [it for it in self.requests if it.path == path and it.status == 204]

    def wait_for(self, count):
        eventually(lambda: len(self.requests) >= count, f"{count} requests")
        return list(self.requests)
