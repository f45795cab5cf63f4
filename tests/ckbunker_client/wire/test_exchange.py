"""Telling from the pushes whose credentials went with our PSBT."""

import pytest

from ckbunker_client import HsmStatus, Slot, Status
from ckbunker_client.wire.exchange import Exchange
from ckbunker_client.wire.frames import Failure, Pushed, Refusal


def status(psbt_hash, *users, busy=True):
    slots = tuple(Slot(user, "xxxxxx") for user in users)
    return Status(True, HsmStatus(), slots, busy_signing=busy, psbt_hash=psbt_hash)


@pytest.mark.parametrize(
    ("statuses", "strangers"),
    [
        ([None, status("ours", "me")], set()),
        ([None, status("ours", "me", "bob")], {"bob"}),
        ([status("theirs", "bob"), status("ours", "eve")], {"bob", "eve"}),
        ([None, status("theirs", "bob"), status("ours")], {"bob"}),
        ([status("theirs", "bob", busy=False), status("ours")], set()),
        ([None, status("ours", "bob", busy=False), status("ours")], set()),
        ([None, status("ours"), status("ours", "bob")], set()),
        ([None, status("theirs", "bob")], set()),
    ],
)
def test_strangers(statuses, strangers):
    exchange = Exchange(psbt_hash="ours", users=frozenset({"me"}), strangers={"earlier"})
    exchange.begin(statuses[0])
    for each in statuses[1:]:
        exchange.feed(Pushed(each))
    assert exchange.strangers == strangers | {"earlier"}


@pytest.mark.parametrize(
    ("problem", "seconds", "expected"),
    [
        (Failure("x"), 0.19, Failure("x", before_download=True)),
        (Failure("x"), 0.2, Failure("x")),
        (Refusal("x"), 0, Refusal("x")),
    ],
)
def test_only_a_quick_failure_is_known_to_precede_the_download(problem, seconds, expected):
    exchange = Exchange(problem=problem)
    exchange.answered_in(seconds)
    assert exchange.problem == expected
