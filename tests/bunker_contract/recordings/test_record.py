"""`hsm-validate record`: it keeps no secret, and the fake agrees with what the fake said."""

import json
from threading import Thread

import pytest

from bunker_contract.cli.common import say_progress
from ckbunker_client import Cause, SyncBunkerClient
from fake_bunker import TWO_TIER, User, multisig_setup
from tests.common import USERS
from tests.common.deployments import ANOTHER_SEED, hsm_validate, skip_real_waits, write_config

OWN_USERS = {"alice": User("totp", USERS["bob"].secret), "carol": USERS["carol"]}
USER_RULE, AUTO_RULE = TWO_TIER["rules"]


# Every whole run replays one code, to see it refused.
pytestmark = pytest.mark.bunker_hazards(allow=["reused_totp_step"])


@pytest.fixture
def record(bunker, bunker_url, tmp_path, monkeypatch):
    """Records the fake as a deployment of this policy, and gives the output."""
    skip_real_waits(monkeypatch, bunker)

    def record(policy=TWO_TIER, extra="", wallet="p2wpkh"):
        config = write_config(tmp_path, policy, extra, bunker.descriptor(wallet), bunker_url)
        (tmp_path / "alice.txt").write_text(bunker.settings.users["alice"].secret)
        result = hsm_validate("record", "--config", config, "--output", tmp_path / "run.json")
        assert result.exit_code == 0, result.output
        assert ": 0 difference(s)" in result.output
        return result.output

    return record


@pytest.mark.parametrize(
    ("firmware", "wallet", "private"),
    [("4.2.0", "vault", False), ("5.6.1", "p2wpkh", True), ("6.6.0X", "p2tr", False)],
)
def test_a_recording_holds_no_secret_and_names_the_firmware(
    bunker, record, tmp_path, monkeypatch, firmware, wallet, private
):
    policy = TWO_TIER | {
        "rules": [USER_RULE | {"users": ["alice", "carol"]}, AUTO_RULE],
        "priv_over_ux": private,
        "boot_to_hsm": "918273",
        "set_sl": "our own locker key",
    }
    device = {"mnemonic": ANOTHER_SEED, "serial": "0123456789AB", "users": OWN_USERS}
    multisig = [multisig_setup(mnemonic=ANOTHER_SEED, firmware=firmware)]
    bunker.reset(device | {"policy": policy, "multisig": multisig, "firmware": firmware})
    bunker.device.sign_psbt(bunker.psbt(77)).result()
    monkeypatch.setenv("CAROL_PASSWORD", USERS["carol"].secret)

    output = record(policy, "  carol: {password_env: CAROL_PASSWORD}", wallet)

    assert "FAIL" not in output
    assert f"on firmware {firmware}" in output
    text = (tmp_path / "run.json").read_text()
    alice = bunker.device.users["alice"]
    secrets = [ANOTHER_SEED, "0123456789AB", "918273", "locker key", "correct horse"]
    secrets += [f'"{alice.code(alice.counter)}"', OWN_USERS["alice"].secret]
    assert [secret for secret in secrets if secret in text] == []


def test_what_an_earlier_run_left_makes_no_difference(bunker, record, tmp_path, monkeypatch):
    record()
    # As on another machine, which does not know that the current TOTP step is used.
    monkeypatch.setenv("CKBUNKER_TURN_DIR", str(tmp_path / "other turns"))
    record()
    path = tmp_path / "run.json"
    assert json.loads(path.read_text())["live"]["used_steps"]

    path.write_text(path.read_text().replace("need user(s) confirmation", "need somebody"))
    compared = hsm_validate("compare", path)
    assert (compared.exit_code, "(submit_psbt) replies" in compared.output) == (1, True)


def test_a_period_that_ends_meanwhile_makes_no_difference(bunker, record, tmp_path):
    bunker.advance(-bunker.clock.time() % 30 + 16)
    bunker.device.hsm.spend(1, 500)
    bunker.advance(86_400 - 15)
    record()
    assert '"event": "advance"' in (tmp_path / "run.json").read_text()


def test_it_holds_the_turn_even_while_it_waits_and_says_so(bunker, bunker_url, record, monkeypatch):
    payouts = []

    def pay():
        with SyncBunkerClient(bunker_url) as worker:
            payouts.append(worker.submit_psbt(bunker.psbt(1), timeout=0.05))

    def pay_during_the_wait(text):
        if "waiting" in text:
            worker = Thread(target=pay)
            worker.start()
            worker.join()
        say_progress(text)

    monkeypatch.setattr("bunker_contract.cli.recording.say_progress", pay_during_the_wait)
    assert "record holds the turn until it ends" in record()
    assert [(payout.cause, "turn" in payout.reason) for payout in payouts] == [
        (Cause.TIMEOUT, True)
    ]


@pytest.mark.bunker(policy=None)
def test_nothing_is_saved_of_a_device_that_is_not_in_hsm_mode(bunker_url, tmp_path):
    config = write_config(tmp_path, TWO_TIER, url=bunker_url)
    result = hsm_validate("record", "--config", config, "--output", tmp_path / "run.json")
    assert (result.exit_code, "nothing was recorded" in result.stderr) == (2, True)
    assert not (tmp_path / "run.json").exists()
