"""Credentials. The device has no clock: the client names the TOTP step, and each works once.

The probes here are self-transfers, which spend no budget even if the device wrongly signs them.
"""

import pytest

from .wire import PONG, refusal


@pytest.mark.bunker_contract("codes", only="wrong_code_rejects")
def test_a_wrong_code_refuses_the_whole_request(check):
    """No rule is tried, not even one that would have signed without the user."""
    request = check().request
    [[_, user]] = request.wire.arguments("auth_set_name")
    [[_, step, _]] = request.wire.arguments("auth_offer_guess")

    assert step > 0  # six digits with step 0 crash the bunker's handler
    assert request.wire.replies == [refusal(f"User '{user}' gave wrong auth value: mismatch"), PONG]


@pytest.mark.bunker_contract("codes", only="replayed_code_rejects")
def test_a_code_works_only_once(check):
    """So a code that someone has seen on its way is worth nothing to them afterwards."""
    request = check().request
    [[_, user]] = request.wire.arguments("auth_set_name")

    assert request.wire.replies == [refusal(f"User '{user}' gave wrong auth value: replay"), PONG]
