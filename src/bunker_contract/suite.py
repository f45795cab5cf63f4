"""Every check of the plan, in order, for an installed package: `pytest --pyargs bunker_contract.suite`."""

from collections.abc import Callable

import pytest


@pytest.mark.bunker_contract
def test_contract(check: Callable[[], None]) -> None:
    check()
