"""Each format, with a bunker's name and words that try to break out of it."""

import json
import re
import shutil
import subprocess
import time
from xml.etree import ElementTree

import click
import pytest

from bunker_contract.engine.report import Line, Outcome, Report, RuleBudget, State
from bunker_contract.reports.formats import FORMATS
from bunker_contract.reports.nagios import nagios_code
from tests.common import ROOT

MONITORING = ROOT / "examples" / "monitoring"
NAME = 'caf\N{LATIN SMALL LETTER E WITH ACUTE} "1"\\\n<b>'
FIGURES = {"approvals": 7, "refusals": 3, "refusals_left": 97, "sl_reads": 1, "sl_reads_left": 12}
FULL = Report(
    NAME,
    [
        Line("session", Outcome(State.PASS, "fine"), 0.1234),
        Line("headroom", Outcome(State.WARN, "low", advice="refill")),
        Line("policy_matches", Outcome(State.FAIL, "a|b \x1b<i>", "the policy", "reinstall")),
        Line("chain", Outcome(State.HELD, "unknown")),
        Line("gate", Outcome(State.SKIP, "no URL")),
    ],
    FIGURES,
    [RuleBudget(rule=2, limit=50_000, left=41_000)],
    period_ends=600,
    firmwares=["5.6.1"],
)


def ended(*states):
    return Report("hidden", [Line(state.value, Outcome(state, "seen")) for state in states])


def promtool(*arguments, text=None):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    done = subprocess.run(
        ["promtool", *arguments], input=text, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_text():
    assert click.unstyle(FORMATS["text"]([FULL])).split("\n")[2:] == [
        "  PASS  session                         fine",
        "  WARN  headroom                        low (refill)",
        "  FAIL  policy_matches",
        "        expected: the policy",
        "        seen: a|b \\x1b<i>",
        "        what to do: reinstall",
        "  HELD  chain                           unknown",
        "  SKIP  gate                            no URL",
        "",
        "A check failed: 1 passed, 1 with a warning, 1 failed, 1 held back, 1 skipped",
    ]


def test_json():
    document = json.loads(FORMATS["json"]([FULL]))
    [bunker] = document["bunkers"]
    assert document["exit_code"] == 1
    first_check = bunker.pop("checks")[0]
    assert bunker == {
        "name": NAME,
        "device": FIGURES,
        "budgets": [{"rule": 2, "limit": 50_000, "left": 41_000}],
        "period_ends": 600,
        "firmwares": ["5.6.1"],
    }
    assert first_check == {
        "id": "session",
        "state": "pass",
        "seen": "fine",
        "expected": "",
        "advice": "",
        "seconds": 0.123,
    }


def test_junit():
    [suite] = ElementTree.fromstring(FORMATS["junit"]([FULL]).encode("ascii"))
    counts = {"tests": "5", "failures": "1", "errors": "1", "skipped": "1"}
    assert suite.attrib == {"name": NAME, **counts}
    tags = [note.tag for [note] in suite]
    assert tags == ["system-out", "system-out", "failure", "error", "skipped"]
    assert suite.find("testcase/failure").get("message") == "a|b \\x1b<i>"


@pytest.mark.parametrize(
    ("states", "code", "line"),
    [
        ([State.PASS], 0, "HSM OK - every check passed"),
        ([State.PASS, State.WARN], 1, "HSM WARNING - every check passed: warn"),
        ([State.WARN, State.FAIL], 2, "HSM CRITICAL - a check failed: fail"),
        ([State.PASS, State.HELD], 3, "HSM UNKNOWN - could not verify: held"),
    ],
)
def test_nagios_status(states, code, line):
    reports = [ended(*states)]
    assert (nagios_code(reports), FORMATS["nagios"](reports).split("\n")[0]) == (code, line)


def test_nagios_performance_data():
    text = FORMATS["nagios"]([FULL])
    assert (text.count("|"), text.count("\n")) == (1, 3)
    assert "| approvals=7 refusals=3 " in text
    assert " rule2_sats_left=41000;;;0;50000\n" in text
    assert "| caf___1____b__approvals=7 " in FORMATS["nagios"]([FULL, ended()])


def test_prometheus():
    lines = FORMATS["prometheus"]([FULL, ended(State.PASS)]).split("\n")
    samples = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    label = 'bunker="caf\N{LATIN SMALL LETTER E WITH ACUTE} \\"1\\"\\\\\\n<b>"'
    now = int(samples["hsm_validate_timestamp_seconds"])
    assert now == pytest.approx(time.time(), abs=60)
    assert samples.items() >= {
        ("hsm_validate_exit_code", "1"),
        (f'hsm_validate_check{{{label},check="chain",state="held"}}', "1"),
        (f"hsm_validate_device_refusals_left{{{label}}}", "97"),
        (f"hsm_validate_device_sl_reads_left{{{label}}}", "12"),
        (f'hsm_validate_budget_limit_sats{{{label},rule="2"}}', "50000"),
        (f'hsm_validate_budget_left_sats{{{label},rule="2"}}', "41000"),
        (f"hsm_validate_period_end_timestamp_seconds{{{label}}}", str(now + 600)),
    }
    assert [series for series in samples if "hidden" in series] == [
        'hsm_validate_check{bunker="hidden",check="pass",state="pass"}'
    ]


def test_promtool_accepts_the_metrics():
    promtool("check", "metrics", text=FORMATS["prometheus"]([FULL, ended(State.PASS)]) + "\n")


def test_the_alert_rules_fire_as_their_tests_say():
    promtool("test", "rules", MONITORING / "alerts.test.yml")


@pytest.mark.parametrize(
    "path", [MONITORING / "alerts.yml", ROOT / "docs" / "monitoring.md"], ids=["alerts", "docs"]
)
def test_only_metrics_that_exist_are_named(path):
    def metrics(text):
        return set(re.findall(r"hsm_validate_\w+", text))

    assert set() < metrics(path.read_text()) <= metrics(FORMATS["prometheus"]([FULL]))
