"""What the runbook tells an operator to do, and the logs and metrics that it relies on."""

import copy
import json
import secrets

from stack import Stack, Tenant
from waiting import eventually


def queued(stack, queue):
    """Takes one message out of a paused queue."""
    sqs, url = stack.emulator.client("sqs"), stack.ids[queue]
    [message] = eventually(lambda: sqs.receive_message(QueueUrl=url).get("Messages"), "a message")
    sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
    return message["Body"]


def test_smoke_passes(stack, receiver):
    report = stack.cli("smoke", "--receiver", receiver.url, "--stream-url", stack.stream_url)
    assert "stream" in report
    assert len(receiver.requests) == 1


def test_rotating_the_admin_key_causes_no_outage(stack):
    def works(key):
        return stack.request("GET", "/v1/me", key=key).status_code == 200

    old, new = stack.key, secrets.token_hex(24)
    assert works(old)
    assert not works(new)
    manager = stack.emulator.client("secretsmanager")
    manager.put_secret_value(SecretId=stack.outputs["AdminKeySecret"], SecretString=new + "\n")
    eventually(lambda: works(old) and works(new), "both keys to work")
    assert works(old)


def test_repair_cures_a_purged_queue(stack, tenant, receiver):
    secret = tenant.add_webhook(receiver)["secret"]
    sqs, url = stack.emulator.client("sqs"), stack.ids["FirstQueue"]
    with stack.paused("DeliveryFunctionFirst"):
        event = tenant.publish()
        eventually(lambda: sqs.receive_message(QueueUrl=url).get("Messages"), "a message")
        sqs.purge_queue(QueueUrl=url)
    assert receiver.requests == []

    stack.cli("repair", "--since", event["createdAt"])
    assert receiver.wait_for(1)[0].verified(secret)["id"] == event["eventId"]


def test_a_dead_lettered_message_is_counted_and_queued_for_later(stack, tenant, receiver):
    tenant.add_webhook(receiver)
    with stack.paused("DeliveryFunctionFirst"):
        tenant.publish()
        body = queued(stack, "FirstQueue")
    sqs = stack.emulator.client("sqs")
    sqs.send_message(QueueUrl=stack.ids["DeliveryDeadLetters"], MessageBody=body)

    eventually(lambda: stack.metric("DeadLetters") == 1, "the metric")
    [later] = [it for it in stack.messages("FirstQueue") if tenant.name in it["Body"]]
    assert not later["IsVisible"]
    assert receiver.requests == []


def test_a_missing_permission_fails_a_publish(stack, tenant):
    """Shows that the emulator enforces the roles, so that every other test checks them too."""
    iam, role = (
        stack.emulator.client("iam"),
        {"RoleName": stack.ids["ApiRole"], "PolicyName": "api"},
    )
    granted = iam.get_role_policy(**role)["PolicyDocument"]
    lacking = copy.deepcopy(granted)
    for statement in lacking["Statement"]:
        statement["Action"] = [name for name in statement["Action"] if name != "dynamodb:PutItem"]
    iam.put_role_policy(**role, PolicyDocument=json.dumps(lacking))
    try:
        answer = stack.request("POST", f"{tenant.path}/events", json={"event": "a", "data": 1})
    finally:
        iam.put_role_policy(**role, PolicyDocument=json.dumps(granted))
    assert answer.status_code == 503
    eventually(lambda: any("dynamodb:PutItem" in line for line in stack.log_lines()), "the cause")


def test_an_attempt_logs_one_line_and_nothing_secret_is_logged_or_stored(stack, tenant, receiver):
    webhook = tenant.add_webhook(receiver, headers={"X-Token": "header-value"})
    succeeded = stack.metric("AttemptsSucceeded")
    tenant.publish(b'"private payload"')
    eventually(lambda: stack.metric("AttemptsSucceeded") > succeeded, "the metric")

    def about_tenant():
        return [line for line in stack.log_lines() if tenant.name in line]

    assert len(eventually(about_tenant, "the attempt's line")) == 1
    log = "\n".join(stack.log_lines())
    assert "private payload" not in log
    stored = repr(stack.items())
    assert tenant.name in stored
    for secret in [webhook["secret"].removeprefix("whsec_"), "header-value", stack.key]:
        assert secret not in log
        assert secret not in stored


def test_a_second_stack_stands_apart_and_its_data_outlives_it(stack, packaged, receiver):
    emulator = stack.emulator
    staging = Stack(emulator, packaged, "staging")
    secret = Tenant(staging, "kept").add_webhook(receiver)["secret"]
    assert Tenant(stack, "kept").call("GET", "/webhooks")["items"] == []
    assert stack.request("GET", "/v1/me", key=staging.key).status_code == 401
    staging.delete()

    table = emulator.client("dynamodb").describe_table(TableName=staging.outputs["TableName"])[
        "Table"
    ]
    successor = Stack(
        emulator,
        packaged,
        "successor",
        ExistingTableName=table["TableName"],
        ExistingTableStreamArn=table["LatestStreamArn"],
        KmsKeyArn=staging.outputs["KeyArn"],
    )
    tenant = Tenant(successor, "kept")
    event = tenant.publish()
    assert receiver.wait_for(1)[0].verified(secret)["id"] == event["eventId"]
    assert tenant.call("GET", "/deliveries", params={"status": "failed"})["items"] == []
    successor.delete()
