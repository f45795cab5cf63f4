"""The bunker is up, in front of the right device, with the expected policy. Nothing here costs anything.

`check` is one check of the stage, from `bunker_contract.checks`; it fails the test unless the check passes.
"""

import pytest


@pytest.mark.bunker_contract("session")
def test_session_and_status(check):
    check()
