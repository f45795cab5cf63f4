"""Every check of the plan, in order."""

from collections.abc import Callable

import pytest


@pytest.mark.contract
def test_contract(check: Callable[[], None]) -> None:
    check()
