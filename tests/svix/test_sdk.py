"""Every operation that Svix's Python SDK and its open server both have, under either major version.

It runs against the server that tests/steps/svix starts.
"""

import json
import os
import queue
import threading
import time
import uuid
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version

import pytest
from svix import api, models
from svix.exceptions import HttpError, HTTPValidationError, WebhookVerificationError
from svix.webhooks import Webhook

IS_NEWER = version("svix").startswith("2.")
UPSERT = "upsert" if IS_NEWER else "update"
SECRET = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX"


def client(token):
    # Without a URL, the SDK calls Svix's cloud.
    url = os.environ["HOOKWELL_TEST_URL"]
    assert url.startswith("http://127.0.0.1:")
    return api.Svix(token, api.SvixOptions(server_url=url, timeout=60))


def unique():
    return uuid.uuid4().hex


def ids(page):
    return [row.id for row in page.data]


def page_of(count, read):
    """An attempt is recorded just after its request has been answered."""
    for _ in range(600):
        if len((page := read()).data) >= count:
            return page
        time.sleep(0.1)
    pytest.fail(f"the list never had {count} rows")


def refused(status, call, *arguments):
    with pytest.raises(HttpError) as refusal:
        call(*arguments)
    assert refusal.value.status_code == status


class Receive(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(b"thanks")
        self.server.requests.put(({k.lower(): v for k, v in self.headers.items()}, body))


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receive) as server:
        server.status, server.requests = 200, queue.Queue()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def svix():
    return client(os.environ["HOOKWELL_TEST_KEY"])


@pytest.fixture
def app(svix, receiver):
    """An application whose endpoint has the uid `main`."""
    made = svix.application.create(models.ApplicationIn(name="Acme", uid=unique()))
    url = f"http://127.0.0.1:{receiver.server_port}/"
    svix.endpoint.create(made.uid, models.EndpointIn(url=url, uid="main", secret=SECRET))
    yield made.id
    svix.application.delete(made.id)


def test_applications(svix):
    svix.health.get()
    apps = svix.application
    fields = models.ApplicationIn(name="Acme", uid=unique(), throttle_rate=9, metadata={"a": "b"})
    once = api.ApplicationCreateOptions(idempotency_key=unique())
    made = apps.create(fields, once)
    assert made == apps.create(fields, once) == apps.get_or_create(fields) == apps.get(fields.uid)
    refused(409, apps.create, fields)
    with pytest.raises(HTTPValidationError) as invalid:
        apps.create(models.ApplicationIn(name=""))
    assert invalid.value.detail[0].loc == ["body", "name"]

    assert apps.patch(made.id, models.ApplicationPatch(name="Patched")).throttle_rate == 9
    assert getattr(apps, UPSERT)(made.id, models.ApplicationIn(name="Put")).metadata == {}
    newer = apps.create(models.ApplicationIn(name="Newer"))

    def page(iterator):
        order = models.Ordering.DESCENDING
        return apps.list(api.ApplicationListOptions(limit=1, order=order, iterator=iterator))

    second = page(page(None).iterator)
    assert ids(second) + ids(page(second.prev_iterator)) == [made.id, newer.id]
    apps.delete(made.id)
    refused(404, apps.get, made.id)


def test_event_types(svix):
    types, name, schemas = svix.event_type, f"user.{unique()}", {"1": {"type": "object"}}
    made = types.create(models.EventTypeIn(name=name, description="Made", schemas=schemas))
    assert types.get(name) == made
    whole = models.EventTypeUpsertIn if IS_NEWER else models.EventTypeUpdate
    assert (
        getattr(types, UPSERT)(name, whole(description="Put", schemas=schemas)).schemas == schemas
    )
    assert types.patch(name, models.EventTypePatch(deprecated=True)).description == "Put"
    types.delete(name)
    assert name not in [it.name for it in types.list().data]
    everything = types.list(api.EventTypeListOptions(include_archived=True, with_content=True))
    assert [it.schemas for it in everything.data if it.name == name] == [schemas]
    types.delete(name, api.EventTypeDeleteOptions(expunge=True))
    refused(404, types.get, name)


def test_endpoints_and_their_headers(svix, app):
    endpoints, types = svix.endpoint, "event_types" if IS_NEWER else "filter_types"
    name = svix.event_type.create(models.EventTypeIn(name=f"user.{unique()}", description="")).name
    patched = endpoints.patch(app, "main", models.EndpointPatch(channels=["eu"], **{types: [name]}))
    assert (getattr(patched, types), patched.channels) == ([name], ["eu"])
    assert endpoints.list(app).data == [patched] == [endpoints.get(app, patched.id)]
    whole = models.EndpointUpsertIn if IS_NEWER else models.EndpointUpdate
    assert getattr(endpoints, UPSERT)(app, "main", whole(url=patched.url)).channels is None

    set_headers = endpoints.set_headers if IS_NEWER else endpoints.update_headers
    set_headers(app, "main", models.EndpointHeadersIn(headers={"X-Api-Key": "k", "X-A": "1"}))
    patch = models.EndpointHeadersPatchIn(headers={"X-B": "2"}, delete_headers=["X-A"])
    endpoints.patch_headers(app, "main", patch)
    shown = endpoints.get_headers(app, "main")
    assert (shown.headers, list(shown.sensitive)) == ({"X-B": "2"}, ["X-Api-Key"])
    endpoints.delete(app, "main")
    refused(404, endpoints.get, app, patched.id)


def test_its_verifier_accepts_deliveries_through_a_rotation(svix, app, receiver):
    svix.endpoint.rotate_secret(app, "main", models.EndpointSecretRotateIn())
    key = svix.endpoint.get_secret(app, "main").key
    assert key != SECRET
    payload = {"text": "🦀 é", "nested": [1.5, None]}
    sent = svix.message.create(app, models.MessageIn(event_type="user.created", payload=payload))
    headers, body = receiver.requests.get(timeout=60)
    assert (headers["svix-id"], json.loads(body)) == (sent.id, payload)
    for prefix in ("svix-", "webhook-"):
        only = {name: value for name, value in headers.items() if name.startswith(prefix)}
        for secret in (SECRET, key):
            Webhook(secret).verify(body, only)
        with pytest.raises(WebhookVerificationError):
            Webhook(key).verify(f"{body} ", only)


def test_messages_and_attempts(svix, app, receiver):
    since, attempts = datetime.now(timezone.utc) - timedelta(minutes=1), svix.message_attempt
    with_content = api.MessageGetOptions(with_content=True)
    receiver.status = 500
    fields = models.MessageIn(event_type="user.created", event_id="first", payload={"n": 1})
    sent = svix.message.create(app, fields)
    assert svix.message.get(app, "first", with_content).payload == {"n": 1}
    chosen = api.MessageListOptions(event_types=["user.created", "other"], after=since)
    assert ids(svix.message.list(app, chosen)) == [sent.id]

    failure = page_of(1, lambda: attempts.list_by_msg(app, sent.id)).data[0]
    assert (failure.status, failure.response_status_code) == (models.MessageStatus.FAIL, 500)
    assert attempts.get(app, sent.id, failure.id).response == "thanks"
    receiver.status = 200
    svix.endpoint.recover(app, "main", models.RecoverIn(since=since))
    good = api.MessageAttemptListByEndpointOptions(status=models.MessageStatus.SUCCESS)
    page_of(1, lambda: attempts.list_by_endpoint(app, "main", good))
    attempts.resend(app, sent.id, "main")
    page_of(2, lambda: attempts.list_by_endpoint(app, "main", good))
    assert svix.endpoint.get_stats(app, "main").success == 2
    assert ids(attempts.list_attempted_messages(app, "main")) == [sent.id]
    assert ids(attempts.list_attempted_destinations(app, sent.id)) == [failure.endpoint_id]

    attempts.expunge_content(app, sent.id, failure.id)
    assert attempts.get(app, sent.id, failure.id).response == "EXPUNGED"
    svix.message.expunge_content(app, sent.id)
    assert svix.message.get(app, sent.id, with_content).payload == {"expired": True}


def test_an_example(svix, app, receiver):
    name, schemas = f"user.{unique()}", {"1": {"examples": [{"n": 7}]}}
    svix.event_type.create(models.EventTypeIn(name=name, description="", schemas=schemas))
    sent = svix.endpoint.send_example(app, "main", models.EventExampleIn(event_type=name))
    headers, body = receiver.requests.get(timeout=60)
    assert (headers["svix-id"], json.loads(body)) == (sent.id, {"n": 7})


def test_portal_access(svix, app):
    link = svix.authentication.app_portal_access(app, models.AppPortalAccessIn(expiry=600))
    assert link.url.endswith(f"/portal#token={link.token}")
    visitor = client(link.token)
    assert visitor.endpoint.get_secret(app, "main").key == SECRET
    refused(403, visitor.application.list)
    visitor.authentication.logout()
    refused(401, visitor.endpoint.list, app)
