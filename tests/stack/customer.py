"""A customer's AWS account on the emulator, and `hookwell serve` as a second kind of sender."""

import contextlib
import json
import subprocess
import uuid

import httpx
from emulator import ROOT
from stack import Stack
from waiting import PATIENCE_SECONDS, eventually

ACCOUNT = "111122223333"


class Customer:
    def __init__(self, emulator, account=ACCOUNT):
        self.iam, self.sqs, self.sns, self.events = (
            emulator.client(service, account) for service in ("iam", "sqs", "sns", "events")
        )

    def role(self, policies):
        name, trust = unique(), json.dumps(policies["trustPolicy"])
        role = self.iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust)
        self.iam.put_role_policy(
            RoleName=name,
            PolicyName="send",
            PolicyDocument=json.dumps(policies["permissionsPolicy"]),
        )
        return role["Role"]["Arn"]

    def queue(self, fifo=False):
        attributes = {"FifoQueue": "true"} if fifo else {}
        made = self.sqs.create_queue(QueueName=unique() + ".fifo" * fifo, Attributes=attributes)
        return Queue(self.sqs, made["QueueUrl"])

    def topic_into(self, queue):
        fifo = queue.arn.endswith(".fifo")
        attributes = {"FifoTopic": "true"} if fifo else {}
        topic = self.sns.create_topic(Name=unique() + ".fifo" * fifo, Attributes=attributes)
        self.sns.subscribe(
            TopicArn=topic["TopicArn"],
            Protocol="sqs",
            Endpoint=queue.arn,
            Attributes={"RawMessageDelivery": "true"},
        )
        return topic["TopicArn"]

    def bus_into(self, queue, pattern):
        name = unique()
        bus = self.events.create_event_bus(Name=name)["EventBusArn"]
        self.events.put_rule(Name=name, EventBusName=name, EventPattern=json.dumps(pattern))
        self.events.put_targets(
            Rule=name, EventBusName=name, Targets=[{"Id": "1", "Arn": queue.arn}]
        )
        return bus


class Queue:
    def __init__(self, sqs, url):
        self.sqs, self.url = sqs, url
        found = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])
        self.arn = found["Attributes"]["QueueArn"]
        services = {"Service": ["sns.amazonaws.com", "events.amazonaws.com"]}
        statement = {
            "Effect": "Allow",
            "Principal": services,
            "Action": "sqs:*",
            "Resource": self.arn,
        }
        policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
        sqs.set_queue_attributes(QueueUrl=url, Attributes={"Policy": policy})

    def take(self, count):
        taken = []

        def has_all():
            answer = self.sqs.receive_message(QueueUrl=self.url, MessageAttributeNames=["All"])
            for message in answer.get("Messages", []):
                self.sqs.delete_message(QueueUrl=self.url, ReceiptHandle=message["ReceiptHandle"])
                taken.append(message)
            return len(taken) >= count

        eventually(has_all, f"{count} messages")
        return taken


class Server:
    """Answers the same calls as a stack."""

    key = "admin-key-of-a-throwaway-test-server"
    request, call = Stack.request, Stack.call

    def __init__(self, url):
        self.url, self.http = url, httpx.Client(timeout=PATIENCE_SECONDS, trust_env=False)


@contextlib.contextmanager
def serving(emulator, *flags):
    """As an IAM user who may assume roles and do nothing else."""
    iam, user = emulator.client("iam"), unique()
    iam.create_user(UserName=user)
    statement = {"Effect": "Allow", "Action": "sts:AssumeRole", "Resource": "*"}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    iam.put_user_policy(UserName=user, PolicyName="assume", PolicyDocument=policy)
    key = iam.create_access_key(UserName=user)["AccessKey"]
    environment = emulator.environment | {
        "AWS_ACCESS_KEY_ID": key["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"],
        "HOOKWELL_ADMIN_KEY": Server.key,
    }
    command = [
        ROOT / "target/debug/hookwell",
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--data-dir",
        user,
    ]
    with subprocess.Popen(
        [*command, *flags], env=environment, cwd=emulator.scratch, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield Server(process.stdout.readline().split()[-1])
        finally:
            process.kill()


def unique():
    return f"customer-{uuid.uuid4().hex[:8]}"
