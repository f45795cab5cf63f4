"""A message is signed by the wallet's key on an allowed path, and on no other."""

import pytest


@pytest.mark.bunker_contract("message")
def test_message_signing(check):
    check()
