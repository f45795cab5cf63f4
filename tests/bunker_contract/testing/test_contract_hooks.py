"""The contract under pytest, on the fake and with `-m hardware`, in a project with no conftest."""

import json

import pytest

from ckbunker_client import RealClock
from fake_bunker import ALICE_SECRET, TWO_TIER, policy, rule
from tests.common import FIXTURES, PAYEES, ROOT, USERS

SAMPLE_CONFIG = FIXTURES / "inputs/config.yaml"
NUMBERED_FILES = sorted((ROOT / "tests/contract").glob("test_0[1-6]*.py"))
DECLINES_FILE = ROOT / "tests/contract/test_07_declines.py"
INSTALLED_SUITE = "--pyargs", "bunker_contract.suite"
QUIET = [f"-pno:{name}" for name in ("cacheprovider", "looptime_plugin", "hypothesispytest")]
QUIET += ["-o", "asyncio_default_fixture_loop_scope=function"]

pytestmark = pytest.mark.bunker_hazards(allow=["reused_totp_step"])  # the replayed code

NO_SOCKETS = """
import socket, sys

def forbid(event, args):
    # An event loop wakes itself through a pair of Unix sockets.
    opens = event == "socket.__new__" and args[1] != socket.AF_UNIX
    if opens or event in ("socket.connect", "socket.bind", "socket.getaddrinfo", "socket.sendto"):
        raise SystemExit(f"blocked: {event}")

sys.addaudithook(forbid)
"""


@pytest.fixture
def config(pytester, monkeypatch, bunker_url):
    """The sample config, aimed at the fake."""
    monkeypatch.setenv("ALICE_TOTP_SECRET", ALICE_SECRET)
    text = SAMPLE_CONFIG.read_text().replace("http://127.0.0.1:9823", bunker_url)
    return pytester.makefile(".yaml", config=text)


@pytest.fixture
def hardware(pytester, monkeypatch, bunker, config):
    """Runs `pytest -m hardware` against the fake on a port, and skips the waits for TOTP steps."""
    monkeypatch.setattr(RealClock, "time", lambda _: bunker.clock.time())
    monkeypatch.setattr(RealClock, "sleep", lambda _, seconds: bunker.clock.sleep(seconds))
    options = "-m", "hardware", "--bunker-config", config, *QUIET
    return lambda *arguments: pytester.runpytest_inprocess(*options, *arguments)


def output_of(result):
    return result.stdout.str() + result.stderr.str()


def test_plain_pytest_reaches_nothing_whatever_the_environment_holds(
    pytester, monkeypatch, bunker, bunker_url, config
):
    pytester.makepyfile(no_sockets=NO_SOCKETS)
    monkeypatch.setenv("PYTEST_ADDOPTS", f"--bunker-config={config}")
    monkeypatch.setenv("HTTP_PROXY", bunker_url)
    monkeypatch.setenv("ALL_PROXY", bunker_url)

    result = pytester.runpytest_subprocess("-p", "no_sockets", *QUIET, *INSTALLED_SUITE)

    result.assert_outcomes(passed=25, warnings=0)
    assert not bunker.journal.entries


def test_only_the_command_line_can_name_a_live_bunker(pytester, monkeypatch, bunker, config):
    monkeypatch.setenv("PYTEST_ADDOPTS", f"-m hardware --bunker-config={config}")

    result = pytester.runpytest_inprocess(*QUIET, *INSTALLED_SUITE)

    assert result.ret != 0
    assert "needs --bunker-config FILE on the command line" in output_of(result)
    assert not bunker.journal.entries


def test_the_same_test_functions_run_on_a_live_bunker(hardware, bunker):
    hsm = bunker.device.hsm
    hsm.approvals = 7
    hsm.refusals = 9

    result = hardware(ROOT / "tests/contract")

    assert (result.ret, result.parseoutcomes()["passed"]) == (0, 27)
    result.stdout.fnmatch_lines(["*left out on hardware: each row needs its own policy*"])
    assert (hsm.approvals, hsm.refusals, list(bunker.broadcasts)) == (10, 14, [])
    assert bunker.device.users["alice"].counter <= bunker.totp_step


OTHER_RULES = (
    rule(users=["alice", "bob", "carol"], min_users=2, max_amount=900_000),
    rule(users=["carol"], whitelist=PAYEES, max_amount=50_000, per_period=900_000),
    rule(max_amount=1_000),
)


@pytest.mark.parametrize("hidden", [False, True], ids=["shown", "priv_over_ux"])
def test_they_hold_for_another_policy_and_show_no_secret(
    hardware, pytester, bunker, config, hidden
):
    expected = policy(*OTHER_RULES, period=60, priv_over_ux=hidden)
    bunker.reset({"policy": expected, "users": USERS})
    pytester.makefile(".json", policy=json.dumps(expected))
    pytester.makefile(".txt", **{name: user.secret for name, user in USERS.items()})
    users = {name: {"totp_secret_file": f"{name}.txt"} for name in ("alice", "bob")}
    settings = {
        "url": config.read_text().partition("url: ")[2].split()[0],
        "wallet": {"descriptor": bunker.descriptor()},
        "policy": {"file": "policy.json"},
        "users": users | {"carol": {"password_file": "carol.txt"}},
    }
    config.write_text(json.dumps(settings))
    shows_evidence = pytester.makepyfile(
        test_shows="""
        import pytest

        @pytest.mark.bunker_contract("with_users")
        def test_fails(check):
            evidence = check()
            assert evidence.request.wire.sent == []
        """
    )

    result = hardware(*NUMBERED_FILES, shows_evidence, "--tb=long", "--showlocals", "-vv")

    failed = [line for line in result.outlines if line.startswith("FAILED")]
    assert failed
    assert all("::test_fails[" in line for line in failed)
    assert "(hidden)" in output_of(result)
    assert not any(user.secret in output_of(result) for user in USERS.values())


@pytest.mark.bunker(policy=TWO_TIER | {"rules": TWO_TIER["rules"][1:]})
def test_a_live_bunker_without_its_second_factor_fails(hardware):
    result = hardware(*INSTALLED_SUITE)

    result.stdout.fnmatch_lines(["FAILED *rule1_without_totp_rejects*"])
    assert result.ret == 1


def test_a_hardware_run_that_verifies_nothing_fails(hardware):
    assert hardware(DECLINES_FILE).ret == pytest.ExitCode.NO_TESTS_COLLECTED


def test_a_check_that_is_held_back_fails(hardware, bunker):
    bunker.device.hsm.refusals = 50

    result = hardware(*INSTALLED_SUITE)

    assert result.ret == 1
    result.stdout.fnmatch_lines(["*held back, so not verified*"])


def test_a_hardware_run_is_serial(hardware, bunker):
    assert hardware("-n", "1", *INSTALLED_SUITE).ret != 0
    assert not bunker.journal.entries
