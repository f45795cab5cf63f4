"""The hooks that turn the contract's checks into tests, on the fake or on a live bunker."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import pytest

from .fixtures import chosen_releases

if TYPE_CHECKING:
    from .pytest_session import ContractSession

_SESSION_NAME = "bunker_contract.session"


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Repeat a marked test for each check that its marker selects."""
    if marker := metafunc.definition.get_closest_marker("bunker_contract"):
        session = _contract_session(metafunc.config)
        metafunc.parametrize("check", session.parameters(marker.args, marker.kwargs.get("only")))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Show what a live run leaves out, and why, before `-m` would drop it without a word."""
    if not _is_live(config):
        return
    for item in items:
        if marker := item.get_closest_marker("fake_only"):
            item.add_marker(pytest.mark.hardware)
            item.add_marker(pytest.mark.skip(f"left out on hardware: {marker.args[0]}"))


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    """A live run that verified nothing must not look like a pass."""
    config = session.config
    if not _is_live(config) or config.getoption("collectonly"):
        return
    contract = config.pluginmanager.get_plugin(_SESSION_NAME)
    if exitstatus == pytest.ExitCode.OK and not (contract and contract.passed):
        print("\nno check ran against the live bunker")
        session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED


def _wants_hardware(config: pytest.Config) -> bool:
    return bool(re.search(r"(?<!not )\bhardware\b", config.getoption("markexpr")))


def _is_live(config: pytest.Config) -> bool:
    """Other projects have a `hardware` marker of their own, so `-m` alone is not about us."""
    has_contract = config.pluginmanager.has_plugin(_SESSION_NAME)
    return _wants_hardware(config) and bool(config.getoption("bunker_config") or has_contract)


def _contract_session(config: pytest.Config) -> ContractSession:
    from .pytest_session import ContractSession

    session: ContractSession | None = config.pluginmanager.get_plugin(_SESSION_NAME)
    if session is None:
        firmwares = chosen_releases(config)
        session = ContractSession(config, firmwares, hardware=_wants_hardware(config))
        config.pluginmanager.register(session, _SESSION_NAME)
        config.add_cleanup(session.close)
    return session
