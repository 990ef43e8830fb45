"""A deployed stack, as its operator and its callers see it."""

import contextlib
import json
import subprocess
import uuid

import httpx
from package import BUCKET
from waiting import PATIENCE_SECONDS, eventually


class Stack:
    """Deploys the package, as an update if a stack has that name."""

    def __init__(self, emulator, package, name, **parameters):
        self.emulator, self.package, self.name = emulator, package, name
        parameters = {"AllowNets": "127.0.0.1/32", **package.parameters, **parameters}
        template = package.write(emulator.scratch / f"{name}.json", parameters)
        emulator.sam(
            *("deploy", "--template-file", template, "--stack-name", name, "--s3-bucket", BUCKET),
            *("--capabilities", "CAPABILITY_IAM", "--no-confirm-changeset", "--no-progressbar"),
            "--parameter-overrides",
            *(f"{key}={json.dumps(str(value))}" for key, value in parameters.items()),
        )
        formation = emulator.client("cloudformation")
        outputs = formation.describe_stacks(StackName=name)["Stacks"][0]["Outputs"]
        self.outputs = {output["OutputKey"]: output["OutputValue"] for output in outputs}
        parts = formation.describe_stack_resources(StackName=name)["StackResources"]
        self.ids = {part["LogicalResourceId"]: part["PhysicalResourceId"] for part in parts}

        apis = f"127.0.0.1:{emulator.port}/_aws/execute-api"
        self.url = f"http://{apis}/{self.ids['HttpApi']}"
        self.stream_url = f"ws://{apis}/{self.ids['StreamApi']}/{self.ids['StreamStage']}"
        secrets = emulator.client("secretsmanager")
        self.key = secrets.get_secret_value(SecretId=self.outputs["AdminKeySecret"])["SecretString"]
        self.http = httpx.Client(timeout=PATIENCE_SECONDS, trust_env=False)

    def request(self, method, path, key=None, **arguments):
        headers = {"Authorization": f"Bearer {key or self.key}"}
        return self.http.request(method, self.url + path, headers=headers, **arguments)

    def call(self, method, path, **arguments):
        answer = self.request(method, path, **arguments)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    def cli(self, *arguments):
        done = subprocess.run(
            [self.package.cli, "--server", self.url, "--key", self.key, *arguments],
            cwd=self.emulator.scratch,
            env=self.emulator.environment,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE_SECONDS,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def log_lines(self):
        """What the functions printed, without the emulator's START, END and REPORT lines."""
        pages = self.emulator.client("logs").get_paginator("filter_log_events")
        events = pages.paginate(logGroupName=self.outputs["LogGroup"]).search("events[].message")
        lines = (line for event in events for line in event.splitlines())
        return [line for line in lines if not line.startswith(("START ", "END ", "REPORT "))]

    def metric(self, name):
        entries = [json.loads(line) for line in self.log_lines()]
        return sum(entry.get(name, 0) for entry in entries if "_aws" in entry)

    def errors(self):
        return [line for line in self.log_lines() if json.loads(line).get("level") == "ERROR"]

    def messages(self, queue):
        """SQS has no call that shows a delayed message, so this asks the emulator."""
        peek = self.emulator.url + "/_ministack/sqs/messages"
        found = self.http.get(peek, params={"QueueUrl": self.ids[queue]}).json()["messages"]
        regions = (queues for account in found.values() for queues in account.values())
        return [message for queues in regions for held in queues.values() for message in held]

    def items(self):
        pages = self.emulator.client("dynamodb").get_paginator("scan")
        pages = pages.paginate(TableName=self.outputs["TableName"])
        return [item for page in pages for item in page["Items"]]

    def set_enabled(self, mappings, enabled):
        functions = self.emulator.client("lambda")
        for mapping in mappings:
            functions.update_event_source_mapping(UUID=self.ids[mapping], Enabled=enabled)

    @contextlib.contextmanager
    def paused(self, *mappings):
        """Keeps Lambda from reading these queues or streams."""
        self.set_enabled(mappings, False)
        try:
            yield
        finally:
            self.set_enabled(mappings, True)

    def delete(self):
        formation = self.emulator.client("cloudformation")
        formation.delete_stack(StackName=self.name)
        waiter = formation.get_waiter("stack_delete_complete")
        waiter.wait(StackName=self.name, WaiterConfig={"Delay": 1, "MaxAttempts": PATIENCE_SECONDS})


class Tenant:
    def __init__(self, stack, name=None):
        self.stack = stack
        self.name = name or f"tenant-{uuid.uuid4().hex[:8]}"
        self.path = f"/v1/tenants/{self.name}"

    def call(self, method, path, **arguments):
        return self.stack.call(method, self.path + path, **arguments)

    def add_webhook(self, receiver, **fields):
        fields = {"url": receiver.url, "retry": {"delaysSeconds": [1, 1]}, **fields}
        return self.call("POST", "/webhooks", json=fields)

    def publish(self, data=b"{}", event="order.paid"):
        """`data` is raw JSON, so that no encoder stands between the test and the bytes."""
        body = b'{"event":"%s","data":%s}' % (event.encode(), data)
        return self.call("POST", "/events", content=body)

    def deliveries(self, status, count):
        def listed():
            items = self.call("GET", "/deliveries", params={"status": status, "limit": 100})[
                "items"
            ]
            return len(items) >= count and items

        return eventually(listed, f"{count} {status} deliveries")

    def wait_for_job(self, job):
        def status():
            return self.call("GET", f"/jobs/{job['id']}")["status"]

        eventually(lambda: status() != "running", "a job to end")
        assert status() == "done"
