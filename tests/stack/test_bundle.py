"""What infra/release/bundle.py makes, and the documented way to deploy it."""

import hashlib
import re
import subprocess
import zipfile

import httpx
import pytest
import template
from emulator import ROOT
from package import make_bundle, run_bundler

FUNCTIONS = ["api", "delivery", "fanout", "ingest", "stream"]
ARM64_HEADER = b"\x7fELF" + bytes(14) + b"\xb7\x00"


@pytest.fixture
def binaries(tmp_path):
    for name in [*FUNCTIONS, "hookwell"]:
        (tmp_path / name).write_bytes(ARM64_HEADER + name.encode())
    return tmp_path


def zips(bundle):
    return {path.name for path in bundle.glob("functions/*")}


def test_the_checksums_cover_every_file(bundle):
    lines = (bundle / "SHA256SUMS").read_text().splitlines()
    files = [path for path in bundle.rglob("*") if path.is_file() and path.name != "SHA256SUMS"]
    assert len(files) == len(FUNCTIONS) + 2
    assert sorted(lines) == sorted(
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(bundle)}"
        for path in files
    )


def test_the_template_differs_from_the_source_only_in_code_and_architecture(binaries, tmp_path):
    bundle = make_bundle(tmp_path, binaries, "arm64")
    made, expected = template.read(bundle / "template.yaml"), template.read()
    expected["Parameters"]["CodeBucket"] = made["Parameters"]["CodeBucket"]
    expected["Globals"]["Function"]["Architectures"] = ["arm64"]
    for function in template.resources(expected, "AWS::Serverless::Function").values():
        name = function.pop("Metadata")["BuildProperties"]["Binary"]
        [path] = bundle.glob(f"functions/{name}-*.zip")
        key = f"functions/{path.name}"
        function["Properties"]["CodeUri"] = {"Bucket": {"Ref": "CodeBucket"}, "Key": key}
        with zipfile.ZipFile(path) as archive:
            assert archive.read("bootstrap") == ARM64_HEADER + name.encode()
            assert archive.getinfo("bootstrap").external_attr >> 16 == 0o100755
    assert made == expected


def test_only_a_changed_function_gets_a_new_key(binaries, tmp_path):
    before = zips(make_bundle(tmp_path, binaries, "arm64"))
    (binaries / "fanout").write_bytes(ARM64_HEADER + b"changed")
    after = zips(make_bundle(tmp_path, binaries, "arm64"))
    assert [name.split("-")[0] for name in before ^ after] == ["fanout", "fanout"]


@pytest.mark.parametrize("content", [b"\x7fELF" + bytes(14) + b"\x3e\x00", b"#!/bin/sh\n", None])
def test_a_wrong_or_missing_binary_is_named_and_makes_no_bundle(binaries, tmp_path, content):
    (binaries / "stream").unlink()
    if content:
        (binaries / "stream").write_bytes(content)
    done = run_bundler("arm64", "--binaries", binaries, "--out", tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith("error: ")
    assert str(binaries / "stream") in done.stderr
    assert not (tmp_path / "hookwell-arm64").exists()


def test_the_template_passes_the_linter(emulator, bundle):
    report = emulator.sam("validate", "--lint", "-t", bundle / "template.yaml")
    assert "is a valid SAM Template" in report


def test_the_documented_commands_deploy_the_bundle_unchanged(emulator, bundle, request):
    page = (ROOT / "docs/deploying.md").read_text(encoding="utf-8")
    section = page.split("\n## First deploy\n")[1]
    deploy, read_outputs = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[:2]
    done = subprocess.run(
        ["bash", "-euc", deploy + read_outputs + 'echo "$STACK $HOOKWELL_URL $HOOKWELL_KEY"'],
        cwd=bundle,
        env=emulator.environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    name, url, key = done.stdout.splitlines()[-1].split()
    formation = emulator.client("cloudformation")
    request.addfinalizer(lambda: formation.delete_stack(StackName=name))

    part = formation.describe_stack_resource(StackName=name, LogicalResourceId="HttpApi")
    api = part["StackResourceDetail"]["PhysicalResourceId"]
    assert api in url
    assert len(key) == 48
    health = httpx.get(
        f"{emulator.url}/_aws/execute-api/{api}/healthz", trust_env=False, timeout=30
    )
    assert health.status_code == 200
