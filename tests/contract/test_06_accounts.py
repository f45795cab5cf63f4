"""What the client reported agrees with what the device counted."""

import pytest


@pytest.mark.bunker_contract("honesty")
def test_a_refusal_is_never_a_signature(check):
    check()


@pytest.mark.bunker_contract("counters")
def test_counters_moved_by_what_we_did(check):
    check()
