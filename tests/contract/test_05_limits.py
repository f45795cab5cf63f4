"""Just past each limit nothing is signed, even with the user's code."""

import pytest


@pytest.mark.bunker_contract("limits")
def test_refuses_past_the_limit(check):
    check()
