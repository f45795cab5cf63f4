"""Every check, in order, for an installed package: `pytest --pyargs bunker_contract.suite`."""

from collections.abc import Callable

import pytest


@pytest.mark.bunker_contract
def test_contract(check: Callable[[], object]) -> None:
    """Fails unless the check passes."""
    check()
