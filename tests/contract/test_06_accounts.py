"""What the client reported agrees with what the device counted."""

import pytest


@pytest.mark.contract("honesty")
def test_a_refusal_is_never_a_signature(check):
    check()


@pytest.mark.contract("counters")
def test_counters_moved_by_what_we_did(check):
    check()
