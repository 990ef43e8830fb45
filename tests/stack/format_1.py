"""A stack of format 1 that is stopped amid every kind of work, and the fixture recorded from it."""

import base64
import json
import time
from pathlib import Path

from stack import Tenant
from waiting import eventually

FIXTURE = Path(__file__).with_name("format_1.json")
TENANT = "acme"
# The fixture's events last this long from the day of its recording.
RETENTION = "3650d"
QUEUES = ["FirstQueue", "RetryQueue"]
FIRST, RETRY, CHANGES = MAPPINGS = [
    "DeliveryFunctionFirst",
    "DeliveryFunctionRetry",
    "FanoutFunctionChanges",
]
KMS_CONTEXT = {"application": "hookwell"}

RETRIES = {"retry": {"delaysSeconds": [20] * 20}}
WEBHOOKS = {
    "deleted": {},
    "first": {},
    "limited": {"rateLimit": 1},
    "ordered": {"ordered": True, **RETRIES},
    "recovering": {"retry": {"delaysSeconds": []}},
    "retrying": RETRIES,
}


def stop_amid_work(stack, receiver):
    """Leaves every mapping disabled. Returns what `test_update.py` expects of the next release."""
    tenant, secrets, published = Tenant(stack, TENANT), {}, {name: [] for name in WEBHOOKS}

    def publish(webhook, count):
        batch = {"events": [{"event": webhook, "data": {}}] * count}
        events = tenant.call("POST", "/events/batch", json=batch)["events"]
        published[webhook] += [event["seq"] for event in events]

    def wait_for_task(queue, task):
        def tasks():
            return [json.loads(message["Body"])["task"] for message in stack.messages(queue)]

        eventually(lambda: any(f'"{task}"' in json.dumps(it) for it in tasks()), f"a {task} task")

    for name, fields in WEBHOOKS.items():
        fields = {"url": f"{receiver.origin}/{name}", "events": [name], **fields}
        secrets[name] = tenant.call("PUT", f"/webhooks/{name}", json=fields)["secret"]
    receiver.failing_paths = {"/ordered", "/recovering", "/retrying"}
    for name, count in [("deleted", 1), ("recovering", 3), ("retrying", 3), ("ordered", 4)]:
        publish(name, count)
    receiver.wait_for(8)
    tenant.deliveries("failed", 3)
    tenant.deliveries("delivered", 1)
    tenant.call("DELETE", "/webhooks/deleted")
    publish("limited", 20)
    eventually(lambda: receiver.accepted("/limited"), "the limited webhook to start")

    stack.set_enabled([FIRST, RETRY], False)
    tenant.call("POST", "/webhooks/recovering/recover", json={"since": 0})
    publish("first", 2)
    publish("ordered", 2)
    wait_for_task("RetryQueue", "recover")
    wait_for_task("FirstQueue", "first")
    wait_for_task("FirstQueue", "admit")

    stack.set_enabled([CHANGES], False)
    wait_until_still(stack)
    read = {key_of(item) for item in stack.items()}
    publish("first", 1)
    publish("ordered", 1)

    receiver.failing_paths = set()
    sent = {json.loads(it.body)["seq"] for it in receiver.requests if it.status == 204}
    owed = {name: [seq for seq in seqs if seq not in sent] for name, seqs in published.items()}
    assert owed["limited"], "the limited webhook has finished too soon"
    receiver.requests.clear()
    deliveries = tenant.call("GET", "/deliveries", params={"limit": 100})["items"]
    return {
        "secrets": secrets,
        "owed": owed,
        "deliveries": {delivery["id"]: delivery["seq"] for delivery in deliveries},
        "stillInStream": sorted({key_of(item) for item in stack.items()} - read),
    }


def wait_until_still(stack):
    """An invocation that is under way holds messages that have been received."""

    def is_still():
        before = stack.items()
        time.sleep(2)
        messages = [message for queue in QUEUES for message in stack.messages(queue)]
        return stack.items() == before and not any(it["ReceiveCount"] for it in messages)

    eventually(is_still, "the functions to finish")


def key_of(item):
    return f"{item['p']['S']} {item['s']['S']}"


def record(stack, receiver, expected):
    """The data key is kept unwrapped, since the KMS key goes with the emulator."""
    items = {key_of(item): item for item in stack.items()}
    wrapped = json.loads(items.pop("meta data-key")["b"]["B"][2:])["wrapped"]
    data_key = stack.emulator.client("kms").decrypt(
        CiphertextBlob=base64.b64decode(wrapped), EncryptionContext=KMS_CONTEXT
    )
    fixture = {
        "expected": expected,
        "receiver": receiver.origin,
        "dataKey": data_key["Plaintext"],
        **{queue: [message["Body"] for message in stack.messages(queue)] for queue in QUEUES},
        "items": [item for _, item in sorted(items.items())],
    }

    def lines(value):
        def line(part):
            return json.dumps(part, default=lambda raw: base64.b64encode(raw).decode())

        is_list = isinstance(value, list)
        return "[\n" + ",\n".join(map(line, value)) + "\n]" if is_list else line(value)

    fields = (f'"{name}": {lines(value)}' for name, value in fixture.items())
    FIXTURE.write_text("{\n" + ",\n".join(fields) + "\n}\n")


def restore(stack, receiver):
    """Fills a stack whose mappings are disabled, and returns what `stop_amid_work` did."""
    fixture = json.loads(FIXTURE.read_text())
    table, sqs = stack.emulator.client("dynamodb"), stack.emulator.client("sqs")

    def put(item):
        table.put_item(TableName=stack.outputs["TableName"], Item=item)

    wrapped = stack.emulator.client("kms").encrypt(
        KeyId=stack.outputs["KeyArn"],
        Plaintext=base64.b64decode(fixture["dataKey"]),
        EncryptionContext=KMS_CONTEXT,
    )["CiphertextBlob"]
    body = b"\1\0" + json.dumps({"wrapped": base64.b64encode(wrapped).decode()}).encode()
    put({"p": {"S": "meta"}, "s": {"S": "data-key"}, "v": {"N": "1"}, "b": {"B": body}})

    for item in fixture["items"]:
        body = base64.b64decode(item["b"]["B"])
        if item["s"]["S"].startswith("sub/w/"):
            assert fixture["receiver"].encode() in body
            body = body.replace(fixture["receiver"].encode(), receiver.origin.encode())
        item["b"]["B"] = body
        # Fan-out hears only of an item's creation, so this keeps from it what it had already read.
        if "a" in item and key_of(item) not in fixture["expected"]["stillInStream"]:
            put({name: value for name, value in item.items() if name != "a"})
        put(item)
    for queue in QUEUES:
        for body in fixture[queue]:
            sqs.send_message(QueueUrl=stack.ids[queue], MessageBody=body)
    return fixture["expected"]
