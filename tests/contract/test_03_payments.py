"""Small payments sign unattended; larger ones only with the user."""

import pytest


@pytest.mark.bunker_contract("auto")
def test_signs_unattended(check):
    check()


@pytest.mark.bunker_contract("without_users")
def test_refuses_for_want_of_the_user(check):
    check()


@pytest.mark.bunker_contract("with_users")
def test_signs_with_the_user(check):
    check()
