"""The docs' snippets run, and PROTOCOL.md names what exists."""

import ast
import inspect
import re

import pytest

from ckbunker_client import Cause, HsmStatus, Status
from fake_bunker import EVENTS, Fault, HazardId
from fake_bunker.server.actions import ACTIONS
from tests.common import ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "PROTOCOL.md",
    ROOT / "fixtures/README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
SNIPPETS = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(
        re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL), 1
    )
}
PROTOCOL = (ROOT / "PROTOCOL.md").read_text()


@pytest.mark.parametrize(
    "code", [code for code in SNIPPETS.values() if "def test_" in code], ids=lambda _: ""
)
def test_a_snippet_with_tests_passes_under_pytest(pytester, code):
    pytester.makepyfile(code)
    pytester.makeini("[pytest]\nasyncio_default_fixture_loop_scope = function")
    assert pytester.runpytest_inprocess("-p", "no:cacheprovider").ret == 0


@pytest.mark.parametrize(
    "name", [name for name, code in SNIPPETS.items() if "def test_" not in code]
)
async def test_any_other_snippet_runs(name, bunker, bunker_url):
    code = compile(SNIPPETS[name], name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    names = {
        "url": bunker_url,
        "psbt": bunker.psbt(20_000),
        "secret": bunker.settings.users["alice"].secret,
    }
    if inspect.iscoroutine(running := eval(code, names)):
        await running
    assert names.get("result", True)  # the others hold their own assertions


def test_every_invariant_has_a_test_and_evidence():
    rows = re.findall(r"^\| (I\d+) \|(.*)\|$", PROTOCOL, re.MULTILINE)
    assert [name for name, _ in rows] == [f"I{number}" for number in range(1, len(rows) + 1)] != []
    for name, row in rows:
        *_, tests, evidence = row.split("|")
        references = re.findall(r"`(\S+\.py)::(\w+)`", tests)
        assert references, f"{name} has no test"
        for file, function in references:
            assert f"def {function}(" in (ROOT / "tests" / file).read_text(), (
                f"{name}: no {function} in {file}"
            )
        assert evidence.strip().startswith(("Recorded", "Source"))
        for recording in re.findall(r"`([\w-]+/[\w-]+)`", evidence):
            assert (ROOT / "fixtures/recordings" / f"{recording}.json").exists(), (
                f"{name}: no {recording}"
            )


@pytest.mark.parametrize(
    ("page", "names"),
    [
        (
            "PROTOCOL.md",
            [
                *ACTIONS,
                *HsmStatus.__struct_fields__,
                *set(Status.__struct_fields__) - {"clock_skew"},
            ],
        ),
        ("docs/outcomes.md", [cause.name for cause in Cause]),
        ("docs/faults.md", [*Fault, *HazardId]),
        ("docs/testing.md", [*EVENTS]),
    ],
    ids=["protocol", "causes", "faults and hazards", "events"],
)
def test_the_reference_is_complete(page, names):
    text = (ROOT / page).read_text()
    assert [name for name in names if not re.search(f"`{name}[`(]", text)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^):#]+)[)#]", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
