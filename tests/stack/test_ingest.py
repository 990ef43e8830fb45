"""Events from a bus, a topic and the ingest queue, with IAM enforced."""

import json

import pytest
from stack import Stack, Tenant
from standardwebhooks import Webhook
from waiting import eventually

TRACE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


@pytest.fixture(scope="module")
def topic(emulator):
    return emulator.client("sns").create_topic(Name="orders")["TopicArn"]


@pytest.fixture(scope="module")
def deployed(emulator, packaged, topic):
    emulator.client("events").create_event_bus(Name="shop")
    sources = {
        "IngestEventBus": "shop",
        "IngestEventPattern": json.dumps({"source": ["shop"]}),
        "IngestTopicArn": topic,
    }
    stack = Stack(emulator, packaged, "ingesting", **sources)
    yield stack
    stack.delete()


def envelope(tenant, **more):
    return json.dumps({"tenant": tenant.name, "event": "order.paid", "data": {"id": 7}, **more})


def test_an_event_on_the_bus_becomes_a_signed_delivery(emulator, tenant, receiver):
    verifier = Webhook(tenant.add_webhook(receiver)["secret"])
    detail = {"tenant": tenant.name, "id": 7}
    entry = {"EventBusName": "shop", "DetailType": "Order Paid", "Detail": json.dumps(detail)}
    entries = [{**entry, "Source": "elsewhere"}, {**entry, "Source": "shop"}]
    put = emulator.client("events").put_events(Entries=entries)["Entries"]

    [request] = receiver.wait_for(1)
    body = verifier.verify(request.body, request.headers)
    assert (body["type"], body["data"], body["id"]) == ("Order Paid", detail, put[1]["EventId"])
    assert tenant.call("GET", "/events")["latest"] == 1


def test_a_topic_and_the_queue_pass_on_their_ids_and_a_trace(emulator, topic, tenant, receiver):
    tenant.add_webhook(receiver)
    traced = {"MessageAttributes": {"traceparent": {"DataType": "String", "StringValue": TRACE}}}
    queue = tenant.stack.outputs["IngestQueueUrl"]
    sent = [
        emulator.client("sns").publish(TopicArn=topic, Message=envelope(tenant), **traced),
        emulator.client("sqs").send_message(QueueUrl=queue, MessageBody=envelope(tenant), **traced),
    ]
    requests = receiver.wait_for(2)
    assert {json.loads(it.body)["id"] for it in requests} == {it["MessageId"] for it in sent}
    assert [it.headers["traceparent"] for it in requests] == [TRACE, TRACE]


def test_a_bad_message_is_put_aside_and_the_others_go_on(emulator, stack, tenant, receiver):
    tenant.add_webhook(receiver)
    sqs, bodies = emulator.client("sqs"), [envelope(tenant), envelope(tenant, event="*")] * 2
    entries = [{"Id": str(n), "MessageBody": body} for n, body in enumerate(bodies[:3])]
    sqs.send_message_batch(QueueUrl=stack.outputs["IngestQueueUrl"], Entries=entries)
    receiver.wait_for(2)

    def rejected():
        url = stack.outputs["IngestRejectedQueue"]
        return sqs.receive_message(QueueUrl=url, MessageAttributeNames=["All"]).get("Messages")

    [kept] = eventually(rejected, "a rejected message")
    assert kept["Body"] == bodies[1]
    assert kept["MessageAttributes"]["reason"]["StringValue"].startswith("event: ")
    [notice] = eventually(lambda: Tenant(stack, "_ops").call("GET", "/events")["events"], "news")
    assert notice["event"] == "ingest.rejected"
    eventually(lambda: not stack.messages("IngestQueue"), "an empty ingest queue")
    assert tenant.call("GET", "/events")["latest"] == 2 and not stack.errors()


def test_no_heartbeat_arrives_while_fan_out_is_disabled(emulator, stack):
    def sweep():
        function = stack.ids["DeliveryFunction"]
        emulator.client("lambda").invoke(FunctionName=function, Payload=b'{"sweep": true}')

    def waiting():
        return [item for item in stack.items() if b"heartbeat" in item.get("b", {}).get("B", b"")]

    with stack.paused("FanoutFunctionChanges"):
        sweep()
        eventually(waiting, "a heartbeat in the table")
        before = stack.metric("Heartbeats")
    eventually(lambda: stack.metric("Heartbeats") > before and not waiting(), "the heartbeat")
