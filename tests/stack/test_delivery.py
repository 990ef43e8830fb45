"""API Gateway, api, the table's stream, fanout, SQS, delivery, KMS and a receiver, end to end."""

import base64
import json
import random

import pytest
from stack import Tenant
from standardwebhooks import WebhookVerificationError

MIB = 1024 * 1024


def test_a_failed_attempt_is_retried_with_a_valid_signature(tenant, receiver):
    receiver.statuses = [500]
    secret = tenant.add_webhook(receiver)["secret"]
    data = '{"z":1, "a":2.50, "id":9007199254740993123, "t":"🦀\uffff"}'.encode()
    event = tenant.publish(data)

    first, second = receiver.wait_for(2)
    assert first.body == second.body
    assert b'"data":' + data + b"," in first.body
    assert first.verified(secret)["id"] == second.verified(secret)["id"] == event["eventId"]
    assert int(second.headers["webhook-timestamp"]) >= int(first.headers["webhook-timestamp"])
    with pytest.raises(WebhookVerificationError):
        first.verified("whsec_" + base64.b64encode(bytes(32)).decode())

    [delivery] = tenant.deliveries("delivered", 1)
    attempts = tenant.call("GET", f"/deliveries/{delivery['id']}")["attemptLog"]
    assert [attempt["statusCode"] for attempt in attempts] == [500, 204]
    assert len(receiver.requests) == 2


def test_github_payloads_arrive_byte_for_byte(tenant, receiver, github_payloads):
    secret = tenant.add_webhook(receiver)["secret"]
    sent = {tenant.publish(data, name)["eventId"]: data for name, data in github_payloads.items()}

    for request in receiver.wait_for(len(sent)):
        assert b'"data":' + sent.pop(request.verified(secret)["id"]) + b"," in request.body


def test_a_payload_at_the_size_limit_is_delivered_and_one_byte_more_is_refused(tenant, receiver):
    tenant.add_webhook(receiver, profile="haystack")
    # Random, so that even compressed it needs several items.
    data = b'"%s"' % base64.b64encode(random.Random(1).randbytes(MIB))[: MIB - 2]
    seq = tenant.publish(data)["seq"]
    assert receiver.wait_for(1)[0].body == data
    assert tenant.call("GET", f"/events/{seq}")["data"] == json.loads(data)

    too_large = b'{"event":"order.paid","data":"x%s}' % data[1:]
    assert (
        tenant.stack.request("POST", f"{tenant.path}/events", content=too_large).status_code == 413
    )


def test_an_ordered_webhook_waits_for_its_failing_head(tenant, receiver):
    receiver.statuses = [204, 503, 503]
    tenant.add_webhook(receiver, ordered=True)
    batch = [{"event": "step", "data": number} for number in range(8)]
    tenant.call("POST", "/events/batch", json={"events": batch})
    tenant.publish(b"8")

    arrived = [json.loads(request.body)["data"] for request in receiver.wait_for(11)]
    assert arrived == [0, 1, 1, 1, 2, 3, 4, 5, 6, 7, 8]


def test_a_dead_letter_can_be_redelivered_and_recovered(tenant, receiver):
    receiver.statuses = [500, 500]
    webhook = tenant.add_webhook(receiver, retry={"delaysSeconds": []})
    tenant.publish(b"1")
    tenant.publish(b"2")
    newer, older = tenant.deliveries("failed", 2)

    tenant.call("POST", f"/deliveries/{newer['id']}/redeliver")
    [again] = tenant.deliveries("delivered", 1)
    assert again["redeliveryOf"] == newer["id"]

    tenant.call("POST", f"/webhooks/{webhook['id']}/recover", json={"since": 0})
    resent = [request.verified(webhook["secret"])["seq"] for request in receiver.wait_for(4)[2:]]
    assert resent == [newer["seq"], older["seq"]]


def test_a_rotated_secret_overlaps_with_the_old_one(tenant, receiver):
    webhook = tenant.add_webhook(receiver)
    rotate = f"/webhooks/{webhook['id']}/rotate-secret"
    second = tenant.call("POST", rotate)["secret"]
    tenant.publish()
    [during] = receiver.wait_for(1)
    assert during.verified(webhook["secret"]) == during.verified(second)

    third = tenant.call("POST", rotate, json={"graceSeconds": 0})["secret"]
    tenant.publish()
    after = receiver.wait_for(2)[1]
    after.verified(third)
    with pytest.raises(WebhookVerificationError):
        after.verified(second)


def test_a_disabled_webhook_is_reported_to_the_operator(stack, tenant, receiver):
    receiver.statuses = [410]
    operators = Tenant(stack, "_ops")
    subscription = operators.add_webhook(receiver, events=["webhook.disabled"])
    webhook = tenant.add_webhook(receiver)
    tenant.publish()

    notice = receiver.wait_for(2)[1].verified(subscription["secret"])["data"]
    assert (notice["tenant"], notice["webhookId"]) == (tenant.name, webhook["id"])
    operators.call("DELETE", f"/webhooks/{subscription['id']}")


def test_addresses_outside_allow_nets_are_refused(stack, tenant):
    answer = stack.request(
        "POST", f"{tenant.path}/webhooks", json={"url": "https://127.0.0.2/hook"}
    )
    assert answer.status_code == 400
    assert "127.0.0.2" in answer.json()["detail"]


def test_an_escaped_question_mark_does_not_cut_the_path_short(stack, tenant):
    tenant.publish()
    assert stack.request("DELETE", f"{tenant.path}%3F/webhooks/x").status_code == 400
    assert len(tenant.call("GET", "/events")["events"]) == 1
