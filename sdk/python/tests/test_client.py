"""The client against a scripted server, for the faults that a real one does not show on demand."""

import json
import pickle
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from hookwell import Hookwell, HookwellError, RawJson

EVENT = {"event": "a.b", "data": {}}
ACCEPTED = (202, {"seq": 1, "events": [{"seq": 1}]}, {})
HANG_UP = None


def problem(status, headers=None):
    return status, {"code": f"code_{status}", "detail": "the detail"}, headers or {}


def page(seqs, next_seq, more=False, truncated=False):
    events = [{"seq": seq} for seq in seqs]
    return 200, {"events": events, "next": next_seq, "more": more, "truncated": truncated}, {}


def seqs(entries):
    return [entry["seq"] for entry in entries]


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = SimpleNamespace(path=self.path, headers=self.headers, body=body, at=time.monotonic())
        self.server.requests.append(seen)
        answer = self.server.script.pop(0) if self.server.script else problem(418)
        if answer is not HANG_UP:
            status, document, headers = answer
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

    do_POST = do_GET


@pytest.fixture
def scripted():
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()

        def start(*script, **options):
            server.script, server.requests = list(script), []
            url = f"http://127.0.0.1:{server.server_port}/"
            return Hookwell(url, "key\r\n", **options), server.requests

        yield start
        server.shutdown()


def test_retries_repeat_the_same_bytes_with_the_event_id_made_once(scripted):
    client, requests = scripted(HANG_UP, (502, "gateway", {}), ACCEPTED, problem(429), ACCEPTED)
    assert client.publish("a:b", **EVENT)["seq"] == 1
    assert client.publish_batch("a:b", [EVENT, EVENT]) == [{"seq": 1}]

    single, batch = requests[0].body, requests[3].body
    assert [request.body for request in requests] == [single] * 3 + [batch] * 2
    events = [json.loads(single), *json.loads(batch)["events"]]
    assert len({event["eventId"] for event in events}) == 3
    keys = [request.headers["Idempotency-Key"] for request in requests]
    assert keys == [keys[0]] * 3 + [keys[3]] * 2
    assert keys[0] != keys[3]
    assert requests[0].path == "/v1/tenants/a%3Ab/events"
    assert requests[0].headers["Authorization"] == "Bearer key"


def test_waits_out_retry_after(scripted):
    client, requests = scripted(problem(503, {"Retry-After": "1"}), ACCEPTED)
    client.publish("acme", **EVENT)
    assert requests[1].at - requests[0].at >= 1


def test_gives_up_with_the_ids_to_send_again(scripted):
    client, requests = scripted(problem(500), problem(500), max_retries=1)
    with pytest.raises(HookwellError) as raised:
        client.publish("acme", **EVENT)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.status, error.code, str(error)) == (500, "code_500", "the detail")
    assert error.event_ids == [json.loads(requests[1].body)["eventId"]]


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (problem(400), "code_400"),
        (problem(409), "code_409"),
        (problem(429, {"Retry-After": "3600"}), "code_429"),
        ((302, {}, {"Location": "/elsewhere"}), "unexpected_response"),
        ((200, "<html>", {}), "unexpected_response"),
    ],
)
def test_fails_at_once(scripted, answer, code):
    client, requests = scripted(answer, ACCEPTED)
    with pytest.raises(HookwellError) as raised:
        client.publish("acme", **EVENT)
    assert (raised.value.code, len(requests)) == (code, 1)


def test_a_silent_server_is_a_timeout():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(HookwellError, match="timed out") as raised:
            Hookwell(url, "key", timeout_seconds=0.1, max_retries=0).publish("acme", **EVENT)
    assert (raised.value.code, raised.value.status) == ("network_error", None)


def test_refuses_what_would_publish_something_else_than_was_meant(scripted):
    client, requests = scripted()
    for call, reason in [
        (lambda: RawJson('1,"event":"other"'), "Extra data"),
        (lambda: client.publish(None, **EVENT), "tenant"),
        (lambda: client.publish("acme", "a.b", float("nan")), "Out of range"),
        (lambda: client.publish("acme", "a.b", [RawJson("1")]), "RawJson"),
        (lambda: client.publish_batch("acme", [{"event": "a.b"}]), "data"),
        (lambda: Hookwell("localhost:8787", "key"), "HOOKWELL_URL"),
        (lambda: Hookwell("http://127.0.0.1", ""), "HOOKWELL_KEY"),
    ]:
        with pytest.raises((TypeError, ValueError), match=reason):
            call()
    assert client.publish_batch("acme", []) == []
    assert requests == []


def test_follows_next_through_empty_pages_and_faults(scripted):
    client, requests = scripted(
        page([1], 5, more=True), page([], 9, more=True), HANG_UP, page([], 9), page([12], 12)
    )
    assert seqs(islice(client.events("acme", follow=True, poll_seconds=0), 2)) == [1, 12]
    cursors = [parse_qs(urlsplit(request.path).query)["since"][0] for request in requests]
    assert cursors == ["0", "5", "9", "9", "9"]


def test_never_skips_expired_events_in_silence(scripted):
    gap = page([8], 8, truncated=True)
    client, _ = scripted(gap, gap, gap, page([1], 1, more=True), gap)
    assert seqs(client.events("acme")) == [8]
    assert seqs(client.events("acme", since=3, allow_truncated=True)) == [8]
    for since in (3, None):
        with pytest.raises(HookwellError, match="expired"):
            list(client.events("acme", since=since))
