"""A wrong code and a used code are each refused as what they are."""

import pytest


@pytest.mark.bunker_contract("codes")
def test_refuses_bad_codes(check):
    check()
