"""The device's own counters are the witness of all that the earlier files did."""

import pytest

from .wire import PONG


@pytest.mark.bunker_contract("honesty")
def test_a_refusal_is_never_a_signature(check):
    """A refusal is no error of the connection. A client that waits only for those misses it."""
    refused = [each for each in check().requests if each.entry.counted == (0, 1)]

    assert refused
    for request in refused:
        *_, modal, pong = request.wire.replies
        assert modal["selector"] == ".js-api-fail"
        assert pong == PONG
        assert not any("local_download" in reply for reply in request.wire.replies)


@pytest.mark.bunker_contract("counters")
def test_signing_counts_and_spends_without_a_broadcast(check):
    """The check has compared each counter and each budget with what was signed."""
    signed = [each for each in check().requests if each.entry.result and not each.entry.crossed]

    for request in signed:
        # An approval wipes the last refusal, so that text is good only straight after one.
        assert request.entry.after.last_refusal is None
        for _, broadcast, _, _ in request.wire.arguments("submit_psbt"):
            assert broadcast is False
