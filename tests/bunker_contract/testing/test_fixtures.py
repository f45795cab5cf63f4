"""The plugin's fixtures, options and reports, in a project with no conftest."""

import subprocess
import sys

import pytest

from coldcard_model import FIRMWARES

QUIET = ["-p", "no:cacheprovider", "-p", "no:looptime_plugin", "-p", "no:hypothesispytest"]


@pytest.fixture
def run(pytester):
    """Runs pytest on one file of tests."""

    def run_file(source, *options, ini=""):
        pytester.makepyfile("import asyncio, pytest\nfrom ckbunker_client import *\n" + source)
        pytester.makeini(f"[pytest]\nasyncio_default_fixture_loop_scope = function\n{ini}")
        return pytester.runpytest_inprocess(*QUIET, *options)

    return run_file


MARKED = """
pytestmark = pytest.mark.bunker(chain="BTC")

@pytest.mark.asyncio
@pytest.mark.parametrize("again", [1, 2])
@pytest.mark.bunker(policy={"rules": [{"max_amount": 5}]})
async def test_fresh_and_marked(bunker, bunker_client, again):
    assert await bunker_client.submit_psbt(bunker.psbt(5))
    hsm = (await bunker_client.status()).hsm
    assert (hsm.approvals, hsm.chain, "0.00000005 BTC" in hsm.summary) == (1, "BTC", True)

def test_sync(bunker, sync_bunker_client):
    assert sync_bunker_client.submit_psbt(bunker.psbt(5))

def test_coldcard(coldcard, coldcard_socket):
    from ckcc.client import ColdcardDevice
    device = ColdcardDevice(sn=coldcard_socket)
    assert device.master_xpub.startswith("xpub")
    device.close()

@pytest.mark.asyncio
async def test_fails_by_itself(bunker, bunker_client):
    assert await bunker_client.submit_psbt(bunker.psbt(20_000))

@pytest.mark.asyncio
async def test_fails_by_the_fake(bunker, bunker_client):
    bunker.device.sign_psbt = lambda *args, **options: 1 / 0
    await bunker_client.submit_psbt(bunker.psbt(5))
"""


def test_markers_set_the_fake_up_and_its_errors_fail_the_test(run):
    result = run(MARKED)

    result.assert_outcomes(passed=4, failed=2)
    result.stdout.fnmatch_lines(["*fake-bunker journal*", "*rule #1: need user(s) confirmation*"])
    result.stdout.fnmatch_lines(["*errors inside the fake*", "*ZeroDivisionError*"])


ON_A_LOOP = """
clients = []

@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"

async def pay(bunker, client):
    clients.append(client)
    assert await client.submit_psbt(bunker.psbt(5), timeout=5)

@{marker}
async def test_in_memory(bunker, bunker_client):
    await pay(bunker, bunker_client)

@{marker}
async def test_on_a_port(bunker, bunker_client, bunker_url):
    await pay(bunker, bunker_client)

@{marker}
async def test_both_were_closed():
    assert len(clients) == 2
    for client in clients:
        with pytest.raises(RuntimeError, match="the client is closed"):
            await client.status()
"""


@pytest.mark.parametrize(
    ("marker", "options"),
    [
        ("pytest.mark.asyncio", []),
        ("pytest.mark.asyncio(loop_scope='module')", []),
        ("pytest.mark.anyio", []),
        ("pytest.mark.anyio", ["-p", "no:asyncio"]),
    ],
)
def test_the_client_works_on_the_tests_own_loop(run, marker, options):
    run(ON_A_LOOP.format(marker=marker), *options).assert_outcomes(passed=3)


HANGING = """
bunkers = []

@pytest.mark.asyncio(loop_scope="module")
@pytest.mark.parametrize("policy", [None, {"rules": [{}]}])
async def test_gives_up(bunker, bunker_client, policy):
    bunkers.append(bunker)
    bunker.reset({"policy": policy})
    if policy:
        bunker.inject("stall")
    result = await bunker_client.submit_psbt(bunker.psbt(5), timeout=0.05)
    assert result.status is SignStatus.TIMEOUT

def test_afterwards():
    assert [bunker.payments[0].outcome for bunker in bunkers] == ["refused", "signed"]
"""


def test_a_request_left_hanging_is_answered_before_the_client_closes(run):
    run(HANGING).assert_outcomes(passed=3)


FOREIGN_PROJECT = """
@pytest.fixture
def check():
    return 1

@pytest.mark.hardware
@pytest.mark.contract("theirs")
def test_with_markers_of_its_own(check):
    assert check == 1

@pytest.mark.fake_only
def test_not_selected():
    assert False
"""


def test_another_projects_markers_keep_their_meaning(run):
    result = run(FOREIGN_PROJECT, "-m", "hardware", ini="markers = contract")

    result.assert_outcomes(passed=1, deselected=1)
    assert result.ret == 0


def test_loading_the_plugin_needs_nothing_heavy_and_nothing_new():
    """pluggy 1.0 has no `wrapper=`, and pytest-asyncio 0.23 takes no `loop_scope`."""
    script = """
import importlib, sys, bunker_contract.cli
assert not {"aiohttp", "embit", "pytest"} & sys.modules.keys()
import pytest
hookimpl = pytest.hookimpl
pytest.hookimpl = lambda hookwrapper=False, tryfirst=False, trylast=False: hookimpl
del pytest.StashKey
from bunker_contract.testing.plugin import pytest_plugins
for name in pytest_plugins:
    importlib.import_module(name)
assert not {"aiohttp", "embit", "pytest_asyncio", "ckbunker_client"} & sys.modules.keys()
del sys.modules["pytest"]
import ckbunker_client
assert not {"pytest", "fake_bunker", "coldcard_model"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


BY_FIRMWARE = """
def test_any(bunker, bunker_firmware):
    assert bunker.device.firmware.release == bunker_firmware

@pytest.mark.bunker(policy={"rules": [{"patterns": ["EQ_OUT_AMOUNTS"]}]})
def test_a_key_that_the_mk3_lacks(coldcard):
    pass

@pytest.mark.bunker(firmware="5.4.5")
def test_pinned(bunker, bunker_firmware):
    assert bunker.device.firmware.release == bunker_firmware == "5.4.5"

def test_without_a_fake():
    pass
"""


def test_one_option_runs_the_tests_on_every_firmware(run):
    run(BY_FIRMWARE).assert_outcomes(passed=4)
    run(BY_FIRMWARE, "--bunker-firmware=6.6.0X", "-k", "6.6.0X").assert_outcomes(passed=2)

    result = run(BY_FIRMWARE, "--bunker-firmware=all")

    result.assert_outcomes(passed=2 * len(FIRMWARES) + 1, errors=1)
    result.stdout.fnmatch_lines(["*Unknown item: patterns*", "ERROR *mk3_lacks?4.2.0*"])


def test_an_unknown_firmware_lists_those_that_exist(run):
    result = run(BY_FIRMWARE, "--bunker-firmware=9")

    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*--bunker-firmware: *4.2.0*6.6.0X*"])


RETRIES = """
{marker}
@pytest.mark.asyncio
async def test_retries(bunker, bunker_client):
    psbt = bunker.psbt(20_000)
    for _ in range(2):
        await bunker_client.submit_psbt(psbt)
"""
STRICT = "bunker_fail_on_hazards = true"


@pytest.mark.parametrize(
    ("arguments", "ini", "outcome", "listed"),
    [
        (None, "", "passed", True),
        (None, STRICT, "failed", True),
        ("", "", "failed", True),
        ("fail=False", STRICT, "passed", True),
        ("allow=['retried_refusal']", STRICT, "passed", False),
        ("allow=['junk_frame']", "", "failed", True),
    ],
)
def test_a_hazard_fails_a_test_only_on_request(run, arguments, ini, outcome, listed):
    marker = "" if arguments is None else f"@pytest.mark.bunker_hazards({arguments})"

    result = run(RETRIES.format(marker=marker), ini=ini)

    result.assert_outcomes(**{outcome: 1})
    summary = result.stdout.str().partition("hazards: what would hurt on a real bunker")[2]
    assert ("retried_refusal: " in summary and "::test_retries" in summary) == listed


def test_hazards_come_back_from_xdists_workers(run):
    result = run(RETRIES.format(marker=""), "-n", "1")

    result.stdout.fnmatch_lines(["retried_refusal: *", "  *::test_retries"])
