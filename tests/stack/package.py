"""Code and a template that the emulator can take: a release bundle, or one of SAM's own."""

import platform
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import template
from emulator import ROOT

BUCKET = "artifacts"
DEBUG = ROOT / "target/debug"
ARCHITECTURE = {"aarch64": "arm64"}.get(platform.machine(), platform.machine())


class Package:
    def __init__(self, emulator, source, cli=DEBUG / "hookwell"):
        self.template, self.cli = source, cli
        template.work_round_emulator(self.template, emulator)
        self.parameters = {}
        if "CodeBucket" in self.template["Parameters"]:
            self.parameters["CodeBucket"] = BUCKET
        emulator.client("s3").create_bucket(Bucket=BUCKET)

    def write(self, path, parameters):
        path.write_text(template.with_numbers_filled_in(self.template, parameters))
        return path


def run_bundler(*arguments):
    command = [sys.executable, ROOT / "infra/release/bundle.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def make_bundle(out, binaries=DEBUG, architecture=ARCHITECTURE):
    done = run_bundler(architecture, "--binaries", binaries, "--out", out)
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())


def from_bundle(emulator, bundle):
    package = Package(emulator, template.read(bundle / "template.yaml"), bundle / "hookwell")
    for archive in bundle.glob("functions/*.zip"):
        key = archive.relative_to(bundle).as_posix()
        emulator.client("s3").put_object(Bucket=BUCKET, Key=key, Body=archive.read_bytes())
    return package


def from_sam_build(emulator):
    built = ROOT / "target/sam-build"
    emulator.sam("build", "--build-dir", built, "--cache-dir", emulator.scratch / "sam-cache")
    source = template.read(built / "template.yaml")
    for function in template.resources(source, "AWS::Serverless::Function").values():
        function["Properties"]["CodeUri"] = str(built / function["Properties"]["CodeUri"])
    return Package(emulator, source)


def from_binaries(emulator, folder):
    """For a release from before bundles: its template.yaml and its binaries, in one folder."""
    scratch = Path(tempfile.mkdtemp(dir=emulator.scratch))
    source = template.read(folder / "template.yaml")
    for name, function in template.resources(source, "AWS::Serverless::Function").items():
        archive = scratch / f"{name}.zip"
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
            zipped.write(folder / function["Metadata"]["BuildProperties"]["Binary"], "bootstrap")
        function["Properties"]["CodeUri"] = str(archive)
    return Package(emulator, source)
