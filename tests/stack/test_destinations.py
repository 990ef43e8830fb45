"""Customers' queues, topics and buses, with IAM enforced, from the stack and from `serve`."""

import json

import pytest
from customer import Customer, serving
from stack import Tenant
from standardwebhooks import Webhook

DATA = b'{"id": 9007199254740993123, "total": 2.50, "currency": "eur"}'


@pytest.fixture(scope="module")
def server(emulator):
    with serving(emulator, "--aws-destinations") as running:
        yield running


@pytest.fixture(params=["stack", "server"])
def tenant(request):
    return Tenant(request.getfixturevalue(request.param))


@pytest.fixture
def customer(emulator):
    return Customer(emulator)


def policies(tenant, target):
    return tenant.call("POST", "/aws-policies", json={"target": target})


def save(tenant, target, role, **fields):
    webhook = {"aws": {"target": target, "roleArn": role}, **fields}
    return tenant.stack.request("POST", tenant.path + "/webhooks", json=webhook)


def subscribe(tenant, customer, target):
    saved = save(tenant, target, customer.role(policies(tenant, target)))
    assert saved.status_code == 201, saved.text
    return Webhook(saved.json()["secret"])


@pytest.mark.parametrize("fifo", [False, True], ids=["standard", "fifo"])
@pytest.mark.parametrize("service", ["sqs", "sns"])
def test_signed_messages_reach_a_queue_or_a_topic(tenant, customer, service, fifo):
    queue = customer.queue(fifo)
    verifier = subscribe(
        tenant, customer, queue.arn if service == "sqs" else customer.topic_into(queue)
    )
    for _ in range(3):
        tenant.publish(DATA)
    seqs = []
    for message in queue.take(3):
        headers = {name: it["StringValue"] for name, it in message["MessageAttributes"].items()}
        assert DATA.decode() in message["Body"] and headers["Hookwell-Event"] == "order.paid"
        seqs.append(verifier.verify(message["Body"], headers)["seq"])
    assert (seqs if fifo else sorted(seqs)) == [1, 2, 3]
    tenant.deliveries("delivered", 3)


def test_a_rule_matches_on_the_payload_and_the_signature_survives_the_bus(tenant, customer):
    queue = customer.queue()
    pattern = {"detail-type": ["order.paid"], "detail": {"json": {"data": {"currency": ["eur"]}}}}
    bus = customer.bus_into(queue, pattern)
    verifier = subscribe(tenant, customer, bus)
    tenant.publish(DATA)
    detail = json.loads(queue.take(1)[0]["Body"])["detail"]
    assert DATA.decode() in detail["body"]
    assert verifier.verify(detail["body"], detail["headers"])["seq"] == 1

    missing = bus + "-mistyped"
    granted = policies(tenant, missing)
    # The emulator does not give IAM the bus that DescribeEventBus names.
    granted["permissionsPolicy"]["Statement"][0]["Resource"] = "*"
    assert "no such bus" in save(tenant, missing, customer.role(granted)).text


def test_a_role_that_may_not_send_there_fails_its_attempts(tenant, customer):
    role = customer.role(policies(tenant, customer.queue().arn))
    assert save(tenant, customer.queue().arn, role, retry={"delaysSeconds": [1]}).status_code == 201
    tenant.publish()
    [failed] = tenant.deliveries("failed", 1)
    assert (failed["attempts"], failed["lastErrorCode"]) == (2, "aws")
    assert "AccessDenied" in failed["lastError"]


def test_no_tenant_reaches_a_role_of_another_or_of_the_sender(tenant, customer, emulator):
    target, other = customer.queue().arn, Tenant(tenant.stack)
    granted = policies(tenant, target)
    policies(other, target)
    assert "cannot be assumed" in save(other, target, customer.role(granted)).text

    own_role = Customer(emulator, "test").role(granted)
    assert "sender's own" in save(tenant, target, own_role).text
    del granted["trustPolicy"]["Statement"][0]["Condition"]
    assert "accepts any external id" in save(other, target, customer.role(granted)).text


def test_serve_sends_nothing_to_aws_unless_it_is_told_to(emulator, customer):
    target = customer.queue().arn
    with serving(emulator) as server:
        refused = save(Tenant(server), target, "arn:aws:iam::111122223333:role/any")
    assert refused.status_code == 400 and "--aws-destinations" in refused.text
