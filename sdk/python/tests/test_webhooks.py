import json
import time
from email.message import Message
from pathlib import Path

import pytest

from hookwell import SignatureVerificationError, webhooks

VECTORS = json.loads((Path(__file__).parents[2] / "vectors.json").read_bytes())
NOW = VECTORS["attempt"]["timestamp"]
BODY, HEADERS, SECRETS = (VECTORS["deliveries"][0][k] for k in ("body", "headers", "verifyWith"))


def failure(*arguments, **options):
    with pytest.raises(SignatureVerificationError) as raised:
        webhooks.construct(*arguments, **options)
    return raised.value.code


@pytest.mark.parametrize("delivery", VECTORS["deliveries"], ids=lambda each: each["name"])
def test_delivery(delivery):
    body, headers = delivery["body"], delivery["headers"]
    for secret in delivery["verifyWith"]:
        for profile in (None, delivery["profile"]):
            event = webhooks.construct(body, headers, secret, now=NOW, profile=profile)
            assert event == json.loads(body)
        assert failure(f"{body} ", headers, secret, now=NOW) == "signature_mismatch"


@pytest.mark.parametrize("check", VECTORS["checks"], ids=lambda each: each["name"])
def test_check(check):
    arguments = (check["body"], check["headers"], check["secret"])
    options = {
        "now": check.get("now", NOW),
        "profile": check.get("profile"),
        "tolerance_seconds": check.get("toleranceSeconds"),
    }
    options = {name: value for name, value in options.items() if value is not None}
    if check["error"]:
        assert failure(*arguments, **options) == check["error"]
    else:
        assert webhooks.construct(*arguments, **options) == json.loads(check["body"])


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_takes_the_body_and_the_headers_as_frameworks_give_them(kind):
    headers = Message()
    for name, value in HEADERS.items():
        headers[name.title()] = value
    event = webhooks.construct(kind(BODY.encode()), headers, SECRETS, now=NOW)
    assert event["data"]["id"] == 9007199254740993123


def test_text_that_is_not_unicode_is_a_mismatch():
    headers = {**HEADERS, "webhook-id": "\udcff"}
    assert failure("\udcff", headers, SECRETS, now=NOW) == "signature_mismatch"


def test_goes_by_the_clock(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: NOW + 300.5)
    webhooks.verify(BODY, HEADERS, SECRETS)
    monkeypatch.setattr(time, "time", lambda: NOW + 301)
    assert failure(BODY, HEADERS, SECRETS) == "timestamp_out_of_range"


def test_the_receivers_own_mistakes_are_not_taken_for_bad_signatures():
    with pytest.raises(TypeError, match="get_data"):
        webhooks.construct(json.loads(BODY), HEADERS, SECRETS)
    with pytest.raises(ValueError, match="profile"):
        webhooks.construct(BODY, HEADERS, SECRETS, profile="Stripe")
    for secret in (None, "", " ", [], [SECRETS[0], None]):
        with pytest.raises(ValueError, match="secret"):
            webhooks.construct(BODY, HEADERS, secret)


def test_fields_are_attributes_too():
    event = webhooks.construct(BODY, HEADERS, SECRETS, now=NOW)
    assert event.type == json.loads(BODY)["type"]
    assert json.loads(json.dumps(event)) == event
    assert getattr(event.data, "missing", None) is None
    assert all(getattr(event.data, name) == value for name, value in event["data"].items())
