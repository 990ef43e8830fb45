#!/usr/bin/env python3
"""Makes a release bundle, which deploys with the AWS CLI alone. See docs/deploying.md."""

import argparse
import hashlib
import io
import re
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CLI = "hookwell"
ELF_MACHINES = {"x86_64": 62, "arm64": 183}
CODE_URI = re.compile(r"CodeUri: functions/(\w+)$", re.MULTILINE)
BUILD_METADATA = re.compile(r"^ +Metadata: \{ BuildMethod: .*\n", re.MULTILINE)
CODE_BUCKET = """\
  CodeBucket:
    Description: A bucket in this region that holds the bundle's functions/ folder.
    Type: String
    AllowedPattern: "[a-z0-9.-]{3,63}"
    ConstraintDescription: must be a bucket's name
"""


class BundleError(Exception):
    pass


def build(functions: list[str], architecture: str) -> dict[str, Path]:
    if not shutil.which("cargo-lambda"):
        raise BundleError("install Cargo Lambda (docs/deploying.md), or give --binaries")
    built = ROOT / "target/lambda" / architecture
    command = ["cargo", "lambda", "build", "--release", "--locked", "--lambda-dir", str(built)]
    command.append("--arm64" if architecture == "arm64" else "--x86-64")
    selections = [
        [f"--package=hookwell-{name}" for name in functions],
        # Zig links the CLI to an old glibc too. It must not be tuned for Lambda's processors.
        [f"--package={CLI}", "--disable-optimizations"],
    ]
    for selection in selections:
        if subprocess.run(command + selection, cwd=ROOT).returncode != 0:
            raise BundleError("the build failed")
    return {name: built / name / "bootstrap" for name in [*functions, CLI]}


def check_architecture(binary: Path, architecture: str) -> None:
    """Lambda takes a binary for another processor, and fails only when it is invoked."""
    with binary.open("rb") as file:
        header = file.read(20)
    machine = int.from_bytes(header[18:], "little")
    if not header.startswith(b"\x7fELF") or machine != ELF_MACHINES[architecture]:
        raise BundleError(f"{binary} is not a Linux program for {architecture}")


def zipped(binary: Path) -> bytes:
    # With no date, an unchanged function keeps its key, and an update leaves it alone.
    entry = zipfile.ZipInfo("bootstrap")
    entry.create_system = 3  # Unix, so that the mode counts.
    entry.external_attr = 0o100755 << 16
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(entry, binary.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def replace_once(template: str, old: str, new: str) -> str:
    if template.count(old) != 1:
        raise BundleError(f"template.yaml must hold {old.strip()!r} once")
    return template.replace(old, new)


def deployable(source: str, architecture: str, keys: dict[str, str]) -> str:
    """Edits the text, so that whoever reviews the bundle's template still has its comments."""
    template = replace_once(source, "\nParameters:\n", "\nParameters:\n" + CODE_BUCKET)
    template = replace_once(template, "Architectures: [x86_64]", f"Architectures: [{architecture}]")
    template = BUILD_METADATA.sub("", template)
    return CODE_URI.sub(
        lambda uri: f"CodeUri: {{ Bucket: !Ref CodeBucket, Key: {keys[uri[1]]} }}", template
    )


def contents(architecture: str, ready: Path | None) -> dict[str, bytes]:
    source = (ROOT / "template.yaml").read_text(encoding="utf-8")
    functions: list[str] = CODE_URI.findall(source)
    if ready:
        binaries = {name: ready / name for name in [*functions, CLI]}
    else:
        binaries = build(functions, architecture)
    for binary in binaries.values():
        check_architecture(binary, architecture)

    with ThreadPoolExecutor() as pool:
        zips = {name: pool.submit(zipped, binaries[name]) for name in functions}
    keys = {name: f"functions/{name}-{sha256(zips[name].result())[:16]}.zip" for name in functions}
    files = {keys[name]: zips[name].result() for name in functions}
    files["template.yaml"] = deployable(source, architecture, keys).encode()
    files[CLI] = binaries[CLI].read_bytes()
    sums = (f"{sha256(files[name])}  {name}\n" for name in sorted(files))
    return files | {"SHA256SUMS": "".join(sums).encode()}


def write(files: dict[str, bytes], folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
    (folder / "functions").mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    (folder / CLI).chmod(0o755)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", choices=ELF_MACHINES)
    parser.add_argument(
        "--binaries",
        type=Path,
        metavar="DIR",
        help="take the functions and the CLI from there, instead of building them",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        default=ROOT / "target/bundle",
        help="write or replace DIR/hookwell-ARCHITECTURE (default: target/bundle)",
    )
    arguments = parser.parse_args()
    folder = arguments.out / f"hookwell-{arguments.architecture}"
    try:
        write(contents(arguments.architecture, arguments.binaries), folder)
    except (BundleError, OSError) as error:
        sys.exit(f"error: {error}")
    print(folder)


if __name__ == "__main__":
    main()
