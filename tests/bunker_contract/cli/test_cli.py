"""`hsm-validate` as an operator runs it, against the fake on a loopback port."""

import json
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from bunker_contract import serve_in_thread
from bunker_contract.cli import main
from bunker_contract.config import load_deployments
from ckbunker_client import RealClock
from fake_bunker import ALICE_SECRET, TWO_TIER, FakeBunker, User, VirtualClock, multisig_setup
from tests.common import FIXTURES, USERS, run
from tests.common.deployments import SAMPLE_CONFIG, write_config
from tests.common.standins import closed_port


def validate(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def live(bunker, bunker_url, monkeypatch):
    """The options that point the sample config at the fake, with the waits for TOTP steps skipped."""
    monkeypatch.setenv("ALICE_TOTP_SECRET", ALICE_SECRET)
    monkeypatch.setattr(RealClock, "time", lambda _: bunker.clock.time())
    monkeypatch.setattr(RealClock, "sleep", lambda _, seconds: bunker.clock.sleep(seconds))
    return "--config", SAMPLE_CONFIG, "--url", bunker_url


def test_the_demo_passes():
    result = validate("demo")
    assert (result.exit_code, "PASS  rule1_with_totp_signs" in result.output) == (0, True)


def test_the_sample_config_passes_at_the_cost_that_the_dry_run_gives(bunker, live):
    assert (
        "healthy device: 3 approvals, 5 refusals, 10,002 sats"
        in validate("run", *live, "--dry-run").output
    )
    assert not bunker.journal.entries
    result, hsm = validate("run", *live), bunker.device.hsm
    assert (result.exit_code, hsm.approvals, hsm.refusals, sum(hsm.spent)) == (0, 3, 5, 10_002)
    assert "for a fresh TOTP step" in result.stderr and ALICE_SECRET not in result.output


def test_passive_needs_no_secret_and_a_full_run_says_which_is_missing(bunker, live, monkeypatch):
    monkeypatch.delenv("ALICE_TOTP_SECRET")
    assert validate("run", *live, "--passive").exit_code == 0
    result = validate("run", *live)
    assert (result.exit_code, "ALICE_TOTP_SECRET is empty or not set" in result.stderr) == (2, True)
    assert bunker.device.hsm.approvals == 0


def test_only_runs_one_check_and_what_it_needs(bunker, live):
    assert validate("run", *live, "--only", "message_signing").exit_code == 0
    assert (bunker.device.hsm.approvals, bunker.device.hsm.refusals) == (1, 0)
    assert "no check nothing" in validate("run", *live, "--only", "nothing").stderr


def test_an_unreachable_bunker_fails():
    result = validate("run", "--config", SAMPLE_CONFIG, "--passive", "--url", run(closed_port()))
    assert (
        result.exit_code,
        "seen: unreachable" in result.output,
        "what to do:" in result.output,
    ) == (1, True, True)


HOSTILE = '<b>"|\x1b[31m\\\n'


@pytest.mark.bunker(policy=TWO_TIER | {"notes": HOSTILE})
def test_each_format_carries_the_failure_and_keeps_text_as_text(live, tmp_path):
    def report(form):
        result = validate("run", *live, "--passive", "--format", form)
        assert result.exit_code == (2 if form == "nagios" else 1) and "\x1b" not in result.stdout
        return result.stdout

    checks = {check["id"]: check for check in json.loads(report("json"))["bunkers"][0]["checks"]}
    assert HOSTILE in checks["policy_matches"]["seen"]
    suite = ElementTree.fromstring(report("junit"))[0]
    assert (suite.get("failures"), suite.get("errors"), suite.get("skipped")) == ("1", "0", "0")
    assert '<b>"|\\x1b' in suite.find("testcase[@name='policy_matches']/failure").text
    assert 'check="policy_matches",state="fail"} 1\n' in report("prometheus")
    assert report("nagios").startswith(
        "HSM CRITICAL - a check failed: policy_matches | approvals=0"
    )
    assert (report("nagios").count("|"), "FAIL  policy_matches" in report("text")) == (1, True)


@pytest.mark.parametrize(
    ("refusals", "arguments", "code"), [(0, ["--passive"], 0), (50, ["--passive"], 1), (50, [], 3)]
)
def test_nagios_has_its_own_exit_codes(bunker, live, refusals, arguments, code):
    bunker.device.hsm.refusals = refusals
    assert validate("run", *live, "--format", "nagios", *arguments).exit_code == code


def test_a_bad_config_replaces_the_last_good_report(live, tmp_path):
    output = ("--passive", "--format", "prometheus", "--output", tmp_path / "hsm.prom")
    assert validate("run", *live, *output).exit_code == 0
    assert "hsm_validate_exit_code 0" in (tmp_path / "hsm.prom").read_text()
    assert validate("run", "--config", tmp_path / "absent.yaml", *output).exit_code == 2
    assert "hsm_validate_exit_code 2" in (tmp_path / "hsm.prom").read_text()
    assert [path.name for path in tmp_path.iterdir()] == ["hsm.prom"]


def test_an_output_that_cannot_be_written_costs_the_device_nothing(bunker, live, tmp_path):
    assert validate("run", *live, "--output", tmp_path / "absent" / "report").exit_code == 2
    assert not bunker.journal.entries


def test_named_bunkers_side_by_side(bunker_url, tmp_path):
    with serve_in_thread(
        FakeBunker(clock=VirtualClock(None), policy=TWO_TIER | {"period": 5})
    ) as second:
        config = write_config(
            tmp_path,
            TWO_TIER,
            f"bunkers:\n  east: {{url: '{bunker_url}'}}\n  west: {{url: '{second}'}}",
        )
        result = validate("run", "--config", config, "--passive")
        east, west = result.output.split("\nwest\n")
        assert (result.exit_code, "FAIL" in east, "period: expected 1,440, running 5" in west) == (
            1,
            False,
            True,
        )
        assert validate("run", "--config", config, "--passive", "--bunker", "east").exit_code == 0


@pytest.mark.bunker(mode="login")
def test_access_headers_and_a_cookie_come_from_the_environment_and_files(
    bunker, bunker_url, tmp_path, monkeypatch
):
    (tmp_path / "cookie.txt").write_text(bunker.login_cookie() + "\r\n", encoding="utf-8-sig")
    monkeypatch.setenv("CF_TOKEN", "a service token")
    extra = (
        "cookie_file: cookie.txt\naccess: {client_id_env: CF_TOKEN, client_secret_env: CF_TOKEN}"
    )
    config = write_config(tmp_path, TWO_TIER, extra, url=bunker_url)
    assert validate("run", "--config", config, "--passive").exit_code == 0
    assert (
        load_deployments(config)[0].headers["CF-Access-Client-Secret"].read() == "a service token"
    )


def test_init_writes_a_config_that_passes_and_overwrites_nothing(bunker, bunker_url, tmp_path):
    config = tmp_path / "config.yaml"
    assert validate("init", "--url", bunker_url, "--output", config).exit_code == 0
    assert "REVIEW IT" in config.read_text()
    assert validate("run", "--config", config, "--passive").exit_code == 0
    assert "exists" in validate("init", "--url", bunker_url, "--output", config).stderr
    bunker.reset({"policy": TWO_TIER | {"warnings_ok": True}})
    assert validate("run", "--config", config, "--passive").exit_code == 1


def test_the_shipped_probes_are_what_the_command_writes(tmp_path):
    def outline(folder):
        device = FakeBunker().device
        return {path.name: device.preview(path.read_bytes()) for path in folder.glob("*.psbt")}

    assert validate("probes", "--config", SAMPLE_CONFIG, "--output", tmp_path).exit_code == 0
    assert outline(tmp_path) == outline(FIXTURES / "probes") != {}


OWN_SEED = "legal winner thank year wave sausage worth useful legal winner thank yellow"
OWN_USERS = {"alice": User("totp", USERS["bob"].secret), "carol": USERS["carol"]}


@pytest.mark.parametrize("private", [False, True], ids=["open", "private"])
@pytest.mark.parametrize("wallet", ["p2wpkh", "vault"])
def test_a_recording_holds_no_secret_and_the_fake_agrees_with_it(
    bunker, live, tmp_path, monkeypatch, wallet, private
):
    rules = [TWO_TIER["rules"][0] | {"users": ["alice", "carol"]}, TWO_TIER["rules"][1]]
    policy = TWO_TIER | {
        "rules": rules,
        "priv_over_ux": private,
        "boot_to_hsm": "918273",
        "set_sl": "our own locker key",
    }
    device = {"mnemonic": OWN_SEED, "serial": "0123456789AB", "users": OWN_USERS, "policy": policy}
    bunker.reset(device | {"multisig": [multisig_setup(mnemonic=OWN_SEED)]})
    bunker.device.sign_psbt(bunker.psbt(77)).result()
    config = write_config(
        tmp_path,
        policy,
        "  carol: {password_env: CAROL_PASSWORD}",
        bunker.descriptor(wallet),
        live[-1],
    )
    (tmp_path / "alice.txt").write_text(OWN_USERS["alice"].secret)
    monkeypatch.setenv("CAROL_PASSWORD", USERS["carol"].secret)

    result = validate("record", "--config", config, "--output", tmp_path / "run.json")
    assert (result.exit_code, ": 0 difference(s)" in result.output, "FAIL" in result.output) == (
        0,
        True,
        False,
    ), result.output
    text, alice = (tmp_path / "run.json").read_text(), bunker.device.users["alice"]
    secrets = (
        OWN_SEED,
        "0123456789AB",
        "918273",
        "locker key",
        f'"{alice.code(alice.counter)}"',
        OWN_USERS["alice"].secret,
    )
    assert not any(secret in text for secret in (*secrets, "correct horse"))

    (tmp_path / "run.json").write_text(text.replace("need user(s) confirmation", "need somebody"))
    compared = validate("compare", tmp_path / "run.json")
    assert (compared.exit_code, "(submit_psbt) replies" in compared.output) == (1, True)


def test_a_recording_of_the_first_format_still_opens():
    assert validate("compare", FIXTURES / "formats" / "recording-1.json").exit_code == 0


@pytest.mark.parametrize("content", ["{", "[]", '{"format": 2}', '{"device": {}}'])
def test_a_file_that_is_no_recording(tmp_path, content):
    (tmp_path / "x.json").write_text(content)
    result = validate("compare", tmp_path / "x.json")
    assert (result.exit_code, "cannot be played as a recording" in result.stderr) == (2, True)
