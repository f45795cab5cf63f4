"""The pytest plugin: its options and markers, and the modules that hold the rest.

Every pytest run of a project that has installed us loads this, whatever its versions of pytest
and pluggy. So these modules import nothing heavy until a fixture is used, use only hooks that
old releases have, and touch no test that does not ask for them.
"""

from __future__ import annotations

import pytest

# Each comes before those that import it, or pytest would warn that it was loaded already.
pytest_plugins = [
    "bunker_contract.testing.findings",
    "bunker_contract.testing.fixtures",
    "bunker_contract.testing.contract_hooks",
]

_MARKERS = (
    "bunker(policy=, users=, firmware=, ...): how the fake of this test is set up",
    "bunker_hazards(fail=True, allow=[]): whether a hazard fails this test, and those it may cause",
    "bunker_contract(*stages, only=): run this test for each such check, given as `check`",
    "fake_only(reason): left out of a run against a live bunker",
    "hardware: runs against the live bunker in --bunker-config",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    """Declare our options and our one setting."""
    group = parser.getgroup("ckbunker", "the CKBunker test kit")
    group.addoption("--bunker-config", metavar="FILE", help="the live bunker for `-m hardware`")
    group.addoption(
        "--bunker-firmware",
        action="append",
        default=[],
        metavar="RELEASE",
        help="run each test that uses the fake on this firmware, or on `all`; may be repeated",
    )
    parser.addini(
        "bunker_fail_on_hazards",
        type="bool",
        default=False,
        help="a hazard fails the test that caused it, instead of being listed in the summary",
    )


def pytest_configure(config: pytest.Config) -> None:
    """Declare our markers."""
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
