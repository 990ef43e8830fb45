import json
import os
from pathlib import Path

import package
import pytest
from emulator import Emulator
from receiver import Receiver
from stack import Stack, Tenant


def pytest_addoption(parser):
    parser.addoption("--bundle", type=Path, metavar="FOLDER", help="test that release bundle")
    parser.addoption("--sam-build", action="store_true", help="test what `sam build` makes")
    parser.addoption(
        "--format-1",
        type=Path,
        metavar="FOLDER",
        help="update from the format 1 binaries and template.yaml there, and record the fixture",
    )


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    with Emulator(tmp_path_factory.mktemp("emulator")).running() as running:
        yield running


@pytest.fixture(scope="session")
def bundle(pytestconfig, tmp_path_factory):
    given = pytestconfig.getoption("--bundle")
    return given.resolve() if given else package.make_bundle(tmp_path_factory.mktemp("bundle"))


@pytest.fixture(scope="session")
def packaged(emulator, request):
    if request.config.getoption("--sam-build"):
        return package.from_sam_build(emulator)
    return package.from_bundle(emulator, request.getfixturevalue("bundle"))


@pytest.fixture(scope="session")
def deployed(emulator, packaged):
    return Stack(emulator, packaged, "production")


@pytest.fixture
def stack(deployed):
    """The shared stack. pytest shows what it and the emulator logged if the test fails."""
    earlier = set(deployed.log_lines())
    yield deployed
    print(*(line for line in deployed.log_lines() if line not in earlier), sep="\n")
    emulator_log = deployed.emulator.log.read_text().splitlines()
    print(
        *[line for line in emulator_log if " ERROR " in line or " WARNING " in line][-5:], sep="\n"
    )


@pytest.fixture
def tenant(stack):
    return Tenant(stack)


@pytest.fixture
def receiver():
    with Receiver() as server, server.listening():
        yield server


@pytest.fixture(scope="session")
def github_payloads():
    """One example of each kind of event, as indented JSON."""
    kinds = json.loads(Path(os.environ["GITHUB_EXAMPLES"]).read_text(encoding="utf-8"))
    assert len(kinds) > 50
    examples = {f"github.{kind['name']}": kind["examples"][0] for kind in kinds}
    return {
        name: json.dumps(data, indent=2, ensure_ascii=False).encode()
        for name, data in examples.items()
    }
