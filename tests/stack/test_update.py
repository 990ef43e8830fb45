"""A stack that is updated from format 1, with work in its table, its stream and its queues."""

import format_1
import package
import pytest
from stack import Stack, Tenant
from waiting import eventually


def assert_finishes(stack, receiver, expected):
    """It reads nothing through the API until all has arrived, since a read upgrades a webhook."""
    receiver.wait_for(sum(map(len, expected["owed"].values())))
    tenant = Tenant(stack, format_1.TENANT)

    def listed(**filters):
        return tenant.call("GET", "/deliveries", params={"limit": 100, **filters})["items"]

    eventually(lambda: listed(status="pending") == [], "nothing to be pending")
    eventually(lambda: stack.messages("FirstQueue") == [], "the old first attempts to end")
    for webhook, owed in expected["owed"].items():
        secret = expected["secrets"][webhook]
        seqs = [request.verified(secret)["seq"] for request in receiver.accepted(f"/{webhook}")]
        assert (seqs if webhook == "ordered" else sorted(seqs)) == owed, webhook

    assert {it["id"]: it["seq"] for it in listed()}.items() >= expected["deliveries"].items()
    old_id, seq = next(iter(expected["deliveries"].items()))
    assert tenant.call("GET", f"/deliveries/{old_id}")["seq"] == seq
    assert listed(status="failed", resolved="false") == []
    assert stack.call("GET", "/v1/jobs/failed")["items"] == []
    assert stack.errors() == []


@pytest.mark.parametrize("first", [format_1.CHANGES, format_1.FIRST])
def test_recorded_work_of_format_1_finishes_by_itself(emulator, packaged, receiver, first, request):
    """Whichever function reads a webhook first rewrites it, so each one's role must allow that."""
    stack = Stack(emulator, packaged, first, Retention=format_1.RETENTION)
    request.addfinalizer(stack.delete)

    def is_rewritten():
        return any(it["s"]["S"] == "sub/w/ordered" and it["b"]["B"][0] > 1 for it in stack.items())

    with stack.paused(*format_1.MAPPINGS):
        expected = format_1.restore(stack, receiver)
        assert not is_rewritten()
        stack.set_enabled([first], True)
        eventually(is_rewritten, "the ordered webhook to be rewritten")
    assert_finishes(stack, receiver, expected)

    # A webhook that format 1 deleted has no job to index its deliveries, until a repair.
    stack.cli("repair", "--since", "1m")
    eventually(lambda: not any("gone/" in it["s"]["S"] for it in stack.items()), "its job")
    [orphan] = Tenant(stack, format_1.TENANT).call("GET", "/deliveries?webhookId=deleted")["items"]
    assert orphan["id"] in expected["deliveries"]
    assert_finishes(stack, receiver, expected)


def test_a_stack_of_format_1_is_updated_in_place(emulator, packaged, receiver, request):
    release = request.config.getoption("--format-1") or pytest.skip("needs --format-1")
    old = package.from_binaries(emulator, release)
    stack = Stack(emulator, old, "updated", Retention=format_1.RETENTION)
    request.addfinalizer(stack.delete)
    expected = format_1.stop_amid_work(stack, receiver)
    format_1.record(stack, receiver, expected)

    stack = Stack(emulator, packaged, "updated", Retention=format_1.RETENTION)
    stack.set_enabled(format_1.MAPPINGS, True)
    assert_finishes(stack, receiver, expected)
