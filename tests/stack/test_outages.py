"""Receivers that are down, and messages that are lost."""

from receiver import Receiver
from waiting import eventually


def test_the_sweep_wakes_a_backlog_whose_message_was_purged(stack, tenant, receiver):
    def alarms():
        return [it for it in stack.messages("RetryQueue") if tenant.name in it["Body"]]

    receiver.statuses = [500]
    tenant.add_webhook(receiver)
    with stack.paused("DeliveryFunctionRetry"):
        tenant.publish()
        eventually(alarms, "the retry's message")
        stack.emulator.client("sqs").purge_queue(QueueUrl=stack.ids["RetryQueue"])
        assert (alarms(), len(receiver.requests)) == ([], 1)

    [delivery] = tenant.deliveries("delivered", 1)
    assert (delivery["attempts"], len(receiver.requests)) == (2, 2)


def test_github_payloads_outlast_an_outage_and_a_pause(stack, tenant, github_payloads):
    def listed(webhook):
        return tenant.call("GET", f"/webhooks/{webhook}/deliveries", params={"limit": 100})["items"]

    def wait_for(webhook, field, value, count):
        def matching():
            return sum(delivery.get(field) == value for delivery in listed(webhook))

        eventually(lambda: matching() == count, f"{count} of {webhook} with {field} {value}")

    def publish(payloads):
        return {tenant.publish(data, name)["eventId"]: data for name, data in payloads}

    payloads, secrets, errors = list(github_payloads.items()), {}, stack.errors()
    half = len(payloads) // 2
    with Receiver() as receiver:
        for webhook in ["ordered", "unordered"]:
            fields = {
                "url": f"{receiver.origin}/{webhook}",
                "ordered": webhook == "ordered",
                # So long that only resuming can bring the retry within the test.
                "retry": {"delaysSeconds": [3600]},
            }
            secrets[webhook] = tenant.call("PUT", f"/webhooks/{webhook}", json=fields)["secret"]
        sent = publish(payloads[:half])
        wait_for("unordered", "attempts", 1, half)
        wait_for("ordered", "attempts", 1, 1)

        for webhook in secrets:
            tenant.call("PATCH", f"/webhooks/{webhook}", json={"paused": True})
        sent |= publish(payloads[half:-1])
        with receiver.listening():
            sent |= publish(payloads[-1:])
            for webhook in secrets:
                wait_for(webhook, "heldBy", "paused", len(sent))
            assert receiver.requests == []

            for webhook in secrets:
                job = tenant.call("POST", f"/webhooks/{webhook}/resume")["job"]
                wait_for(webhook, "status", "delivered", len(sent))
                tenant.wait_for_job(job)

    for webhook, secret in secrets.items():
        requests = receiver.accepted(f"/{webhook}")
        ids = [request.verified(secret)["id"] for request in requests]
        assert ids == list(sent) if webhook == "ordered" else sorted(ids) == sorted(sent)
        for event_id, request in zip(ids, requests, strict=True):
            assert b'"data":' + sent[event_id] + b"," in request.body
    assert stack.errors() == errors
