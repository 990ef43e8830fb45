"""ministack on a free loopback port, and the SAM CLI and boto3 pointed at it."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import boto3
from waiting import eventually

ROOT = Path(__file__).resolve().parents[2]
REGION = "us-east-1"


class Emulator:
    def __init__(self, scratch):
        self.scratch = scratch
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = scratch / "ministack.log"
        # Nothing that could lead to a real account survives from the caller's environment.
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("AWS_")},
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ENDPOINT_URL": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
            "SAM_CLI_TELEMETRY": "0",
            "SAM_CLI_POLL_DELAY": "0.5",
            "__SAM_CLI_APP_DIR": str(scratch),
        }
        # Keeps the SAM CLI from looking online for a newer version of itself.
        (scratch / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))

    @contextlib.contextmanager
    def running(self):
        settings = {
            "AUTH": "true",
            "BIND_HOST": "127.0.0.1",
            "GATEWAY_PORT": str(self.port),
            "IOT_MTLS_ENABLED": "0",
            "SFTP_ENABLED": "0",
            "LAMBDA_EXECUTOR": "local",
            "TMPDIR": str(self.scratch),
        }
        with self.log.open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "ministack"],
                env=self.environment | settings,
                cwd=self.scratch,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            eventually(lambda: self.listens(process), "the emulator to listen")
            yield self
        finally:
            # The group holds the functions that it started.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def listens(self, process):
        assert process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def client(self, service, key="test"):
        """The emulator takes a key of twelve digits for the root of that account."""
        return boto3.client(
            service,
            endpoint_url=self.url,
            region_name=REGION,
            aws_access_key_id=key,
            aws_secret_access_key="test",
        )

    def sam(self, *arguments):
        done = subprocess.run(
            ["sam", *map(str, arguments)],
            env=self.environment,
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
