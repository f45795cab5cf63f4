"""Finding out what a bunker is, at no cost to its device.

`GET /` gives a cookie, the socket's address and the status. Everything in this file is judged
from that status, so it can run from cron.
"""

import pytest


@pytest.mark.bunker_contract("session", only="session")
def test_the_page_carries_the_status(check):
    """There is no status API: the status is a line of JSON inside the page."""
    status = check().status

    # The device's identity is there exactly while the bunker has it.
    assert (status.xfp is not None) == status.connected
    assert (status.serial_number is not None) == status.connected
    # One PSBT slot serves every connection, so even a newcomer is told what is in it.
    assert (status.psbt_hash is None) == (status.psbt_size is None)


@pytest.mark.bunker_contract("session", only="hsm_active")
def test_in_hsm_mode_the_device_counts_its_decisions(check):
    """The counters are shown even under `priv_over_ux`, which hides the policy and the users."""
    hsm = check().status.hsm

    assert hsm.approvals >= 0
    assert 0 <= hsm.refusals < 100
    assert (hsm.summary is None) == (hsm.users is None)


@pytest.mark.bunker_contract("session")
def test_the_deployment_is_as_expected_without_a_request(check):
    """The right device, chain and policy, with refusals, locker reads and budget to spare."""
    assert check().conversations == []
