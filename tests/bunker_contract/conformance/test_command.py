"""`bunker-conformance` with real processes as drivers."""

import json
import shutil
import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from bunker_contract.cli.conformance import main
from bunker_contract.conformance import driver
from tests.common import ROOT

FAILS = '{"outcome": "failed"}'
TWO = ["--only", "decline_truncated,decline_no_coin"]
"""Scenarios that `failed` passes."""


def conformance(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def script(text):
    return ["--", "sh", "-c", text]


def checks(result):
    return json.loads(result.stdout)["bunkers"][0]["checks"]


def test_without_a_command_it_tests_our_client():
    result = conformance("--only", "totp", "--only", "message")
    assert result.exit_code == 0
    assert "expected signed, then refused; seen signed, then refused" in result.stdout
    assert result.stdout.endswith("2 passed\n")


def test_the_node_driver():
    folder = ROOT / "examples" / "node"
    if not (shutil.which("node") and (folder / "node_modules").exists()):
        pytest.skip("it needs Node, and npm install in examples/node")
    only = "two_users,script_types,bad_signature,credential_without_card"
    result = conformance("--only", only, "--", "node", str(folder / "driver.mjs"))
    assert result.exit_code == 0, result.output


def test_one_process_gets_each_call_as_a_line(tmp_path):
    log = tmp_path / "calls"
    program = (
        f"echo started >>{log}; while read -r c; do echo $c >>{log}; echo; echo '{FAILS}'; done"
    )
    assert conformance(*TWO, *script(program)).exit_code == 0
    started, *lines = log.read_text().splitlines()
    first, second = map(json.loads, lines)
    assert started == "started"
    assert list(first) == ["call", "url", "psbt", "auth", "finalize", "timeout"]
    assert first["url"].startswith("http://127.0.0.1:")
    assert first["psbt"] != second["psbt"]


@pytest.mark.parametrize(
    ("mistake", "seen"),
    [
        ("exit 3", "the driver ended without an answer (exit code 3)"),
        ("sleep 60", "the driver gave no answer in 0.2 s"),
        ("echo ready", "the driver printed junk: 'ready'"),
        ("""echo '{"outcome": "paid"}'""", "Invalid enum value 'paid'"),
        ("printf '\\377\\n'", "the driver printed junk"),
        ("yes | tr -d '\\n'", "a line of over a megabyte"),
    ],
    ids=["crash", "hang", "text", "outcome", "binary", "flood"],
)
def test_a_broken_driver_fails_that_scenario_and_is_restarted(mistake, seen, tmp_path, monkeypatch):
    flag = tmp_path / "has run"
    if "sleep" in mistake:
        waits = iter([0.2, 10])
        exchange = driver.DriverProcess._exchange
        monkeypatch.setattr(
            driver.DriverProcess, "_exchange", lambda *args: exchange(*args[:-1], next(waits))
        )
    program = (
        f"read -r c; if [ -e '{flag}' ]; then echo '{FAILS}'; read -r c; exit; fi;"
        f"touch '{flag}'; printf 'oh \\033[31mno' >&2; {mistake}; read -r c"
    )
    result = conformance(*TWO, "--format", "json", *script(program))
    first, second = checks(result)
    assert (result.exit_code, first["state"], second["state"]) == (1, "fail", "pass")
    assert seen in first["seen"]
    assert first["seen"].endswith("the driver's stderr:\noh \x1b[31mno")
    assert "oh \\x1b[31mno" in result.stderr


def test_a_spare_line_is_not_taken_for_the_next_answer():
    program = f"while read -r c; do printf '%s\\n%s\\n' '{FAILS}' '{FAILS}'; done"
    result = conformance(*TWO, *script(program))
    assert result.exit_code == 1
    assert "printed a line that answers no call" in result.stdout


def test_unsupported_alone_is_exit_2_and_junit_goes_to_a_file(tmp_path):
    program = """while read -r c; do echo '{"outcome": "unsupported"}'; done"""
    path = tmp_path / "report.xml"
    options = ["--only", "message", "--format", "junit", "--output", str(path)]
    assert conformance(*options, *script(program)).exit_code == 2
    [case] = ElementTree.parse(path).iter("testcase")
    assert (case.get("name"), case[0].tag) == ("message", "error")
    assert conformance("--only", "message,payment", *script(program)).exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--", "/no/such/driver"], "cannot run /no/such/driver: No such file"),
        (["--only", "paymnet"], "no scenario is called 'paymnet'"),
        (["--output", "/no/such/folder/report", "--", sys.executable], "cannot write"),
    ],
)
def test_what_cannot_run_is_exit_2(arguments, words):
    result = conformance(*arguments)
    assert (result.exit_code, words in result.stderr) == (2, True)


def test_the_list():
    lines = conformance("--list", "--only", "drop_after_sign*").stdout.splitlines()
    assert [line.split()[0] for line in lines] == [
        "drop_after_sign",
        "drop_after_sign@download",
    ]
    assert "the device signs all the same" in lines[0]
