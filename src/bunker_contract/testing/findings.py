"""What a test's fake has to say afterwards: its own errors, hazards, and the journal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from fake_bunker import FakeBunker, FakeColdcard, Hazard

_PLUGIN_NAME = "bunker_contract.findings"
_TESTS_SHOWN = 5


def pytest_configure(config: pytest.Config) -> None:
    """Give this run its own `Findings`."""
    config.pluginmanager.register(Findings(), _PLUGIN_NAME)


def findings_of(config: pytest.Config) -> Findings:
    """Where the fixtures enter their fakes."""
    findings = config.pluginmanager.get_plugin(_PLUGIN_NAME)
    assert isinstance(findings, Findings)
    return findings


class Findings:
    """The fakes of the tests that are running, and the hazards of those that have run."""

    def __init__(self) -> None:
        self.bunkers: dict[pytest.Item, FakeBunker] = {}
        self.coldcards: dict[pytest.Item, FakeColdcard] = {}
        self._tests_by_hazard: defaultdict[tuple[str, str], list[str]] = defaultdict(list)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        """Runs after the test itself, if that passed."""
        __tracebackhide__ = True
        for fakes in self.bunkers, self.coldcards:
            if item in fakes:
                fakes[item].raise_errors()
        hazards = self._hazards(item)
        if hazards and _hazards_fail(item):
            listed = "\n\n".join(map(str, hazards))
            pytest.fail(f"this would hurt on a real bunker:\n\n{listed}", pytrace=False)

    # `wrapper=True` would stop every run under pluggy 1.0.
    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        """Add the journal and the fake's errors to a failure, and hazards to any report."""
        report = (yield).get_result()
        if (bunker := self.bunkers.get(item)) is None:
            return
        if report.failed:
            report.sections.append(("fake-bunker journal", str(bunker.journal)))
        if report.failed and bunker.errors:
            report.sections.append(("errors inside the fake", "\n".join(map(repr, bunker.errors))))
        if report.when == "call":
            # On the report, because that is all that xdist's workers send back.
            report.bunker_hazards = [(str(each.id), each.advice) for each in self._hazards(item)]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Note which test caused which hazard."""
        for hazard in dict.fromkeys(map(tuple, getattr(report, "bunker_hazards", ()))):
            self._tests_by_hazard[hazard].append(report.nodeid)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        """List each hazard once, with its advice and its first tests."""
        if not self._tests_by_hazard:
            return
        terminalreporter.section("hazards: what would hurt on a real bunker", yellow=True)
        for (hazard_id, advice), tests in self._tests_by_hazard.items():
            terminalreporter.line(f"{hazard_id}: {advice}")
            for test in tests[:_TESTS_SHOWN]:
                terminalreporter.line(f"  {test}")
            if len(tests) > _TESTS_SHOWN:
                terminalreporter.line(f"  and {len(tests) - _TESTS_SHOWN} more")

    def _hazards(self, item: pytest.Item) -> list[Hazard]:
        """Those that the test caused and does not allow."""
        if item not in self.bunkers:
            return []
        allowed = {
            hazard_id
            for marker in item.iter_markers("bunker_hazards")
            for hazard_id in marker.kwargs.get("allow", ())
        }
        return [hazard for hazard in self.bunkers[item].hazards if hazard.id not in allowed]


def _hazards_fail(item: pytest.Item) -> bool:
    if marker := item.get_closest_marker("bunker_hazards"):
        return bool(marker.kwargs.get("fail", True))
    return bool(item.config.getini("bunker_fail_on_hazards"))
