"""The contract under pytest, on the fake and with `-m hardware`, in a project with no conftest."""

import pytest

from ckbunker_client import RealClock
from fake_bunker import ALICE_SECRET, TWO_TIER
from tests.common import ROOT
from tests.common.deployments import SAMPLE_CONFIG

NO_SOCKETS = """
import socket, sys

def forbid(event, args):
    if event in ("socket.connect", "socket.bind", "socket.getaddrinfo", "socket.sendto") or (
        event == "socket.__new__" and args[1] != socket.AF_UNIX  # an event loop wakes itself through a pair
    ):
        raise SystemExit(f"blocked: {event}")

sys.addaudithook(forbid)
"""


def test_plain_pytest_reaches_nothing_whatever_the_environment_holds(
    pytester, monkeypatch, bunker, bunker_url
):
    pytester.makepyfile(no_sockets=NO_SOCKETS)
    config = pytester.makefile(
        ".yaml", config=SAMPLE_CONFIG.read_text().replace("http://127.0.0.1:9823", bunker_url)
    )
    ambient = {
        "PYTEST_ADDOPTS": f"--bunker-config={config}",
        "ALICE_TOTP_SECRET": ALICE_SECRET,
        "HOME": "/nonexistent",
    }
    for name, value in (ambient | {"HTTP_PROXY": bunker_url, "ALL_PROXY": bunker_url}).items():
        monkeypatch.setenv(name, value)
    result = pytester.runpytest_subprocess(
        "-p", "no_sockets", "-p", "no:cacheprovider", ROOT / "tests/contract"
    )
    assert (result.ret, list(result.parseoutcomes())) == (0, ["passed"])

    monkeypatch.setenv("PYTEST_ADDOPTS", f"-m hardware --bunker-config={config}")
    result = pytester.runpytest_subprocess("--pyargs", "bunker_contract.suite")
    assert (
        result.ret != 0,
        "on the command line" in result.stdout.str() + result.stderr.str(),
    ) == (True, True)
    assert not bunker.journal.entries


@pytest.fixture
def hardware(pytester, monkeypatch, bunker, bunker_url):
    """Runs `pytest -m hardware` against the fake on a port, with the waits for TOTP steps skipped."""
    monkeypatch.setenv("ALICE_TOTP_SECRET", ALICE_SECRET)
    monkeypatch.setattr(RealClock, "time", lambda _: bunker.clock.time())
    monkeypatch.setattr(RealClock, "sleep", lambda _, seconds: bunker.clock.sleep(seconds))
    config = pytester.makefile(
        ".yaml", config=SAMPLE_CONFIG.read_text().replace("http://127.0.0.1:9823", bunker_url)
    )
    options = (
        "-m",
        "hardware",
        "--bunker-config",
        config,
        "-p",
        "no:cacheprovider",
        "-p",
        "no:looptime_plugin",
    )
    return lambda *arguments: pytester.runpytest_inprocess(*options, *arguments)


def test_the_same_test_functions_run_on_a_live_bunker(hardware, bunker):
    bunker.device.hsm.approvals, bunker.device.hsm.refusals = 7, 9
    result = hardware(ROOT / "tests/contract")
    assert (result.ret, result.parseoutcomes()["passed"]) == (0, 23)
    result.stdout.fnmatch_lines(["*left out on hardware: each row needs its own policy*"])
    assert (bunker.device.hsm.approvals, bunker.device.hsm.refusals, list(bunker.broadcasts)) == (
        10,
        14,
        [],
    )
    assert bunker.device.users["alice"].counter <= bunker.totp_step


@pytest.mark.bunker(policy=TWO_TIER | {"rules": TWO_TIER["rules"][1:]})
def test_a_live_bunker_without_its_second_factor_fails(hardware):
    result = hardware("--pyargs", "bunker_contract.suite")
    result.stdout.fnmatch_lines(["FAILED *rule1_without_totp_rejects*"])
    assert result.ret == 1


def test_a_hardware_run_that_verifies_nothing_fails(hardware, pytester, bunker):
    assert (
        hardware(ROOT / "tests/contract/test_07_declines.py").ret
        == pytest.ExitCode.NO_TESTS_COLLECTED
    )
    result = pytester.runpytest_inprocess("-m", "hardware", "--pyargs", "bunker_contract.suite")
    assert (
        result.ret != 0,
        "needs --bunker-config" in result.stdout.str() + result.stderr.str(),
    ) == (True, True)
    bunker.device.hsm.refusals = 50
    hardware("--pyargs", "bunker_contract.suite").stdout.fnmatch_lines(
        ["*held back, so not verified*"]
    )


def test_a_hardware_run_is_serial(hardware, bunker):
    assert hardware("-n", "1", "--pyargs", "bunker_contract.suite").ret != 0
    assert not bunker.journal.entries
