"""`hsm-validate` as an operator runs it, against the fake on a loopback port."""

import json
import os
import signal
import time
from xml.etree import ElementTree

import pytest

from bunker_contract import serve_in_thread
from bunker_contract.config import load_deployments
from coldcard_model import FIRMWARES
from fake_bunker import ALICE_SECRET, TWO_TIER, FakeBunker, VirtualClock
from tests.common import FIXTURES, USERS, run
from tests.common.deployments import SAMPLE_CONFIG, hsm_validate, skip_real_waits, write_config
from tests.common.standins import closed_port


@pytest.fixture
def live(bunker, bunker_url, monkeypatch):
    """The options that point the sample config at the fake."""
    monkeypatch.setenv("ALICE_TOTP_SECRET", ALICE_SECRET)
    skip_real_waits(monkeypatch, bunker)
    return "--config", SAMPLE_CONFIG, "--url", bunker_url


@pytest.mark.parametrize("firmware", FIRMWARES)
def test_the_demo_passes(firmware):
    result = hsm_validate("demo", "--firmware", firmware)
    assert (result.exit_code, "PASS  rule1_with_totp_signs" in result.output) == (0, True)
    assert ("the status fits 4.2.0" in result.output) == (firmware == "4.2.0")


@pytest.mark.parametrize("command", ["demo", "probes", "compare"])
def test_an_unknown_firmware_lists_those_that_exist(command):
    result = hsm_validate(command, "--firmware", "5.0")
    assert (result.exit_code, ", ".join(FIRMWARES) in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("descriptor", "policy", "problem"),
    [
        ("", TWO_TIER, "could not verify payments: probes need wallet.descriptor"),
        (None, TWO_TIER | {"rules": [{"users": ["bob"]}]}, "the config has no secret for bob"),
    ],
)
def test_a_dry_run_exits_as_the_run_would(
    bunker, bunker_url, tmp_path, descriptor, policy, problem
):
    bunker.reset({"policy": policy, "users": USERS})
    wallet = "wallet: {fingerprint: 73C5DA0A, chain: XTN}" if descriptor == "" else ""
    options = ["--config", write_config(tmp_path, policy, wallet, descriptor, bunker_url)]
    result = hsm_validate("run", *options, "--dry-run")
    assert (result.exit_code, problem in result.stderr) == (2, True)
    assert "Nothing was sent" in result.stdout
    assert hsm_validate("run", *options).exit_code == 2
    assert hsm_validate("run", *options, "--dry-run", "--passive").exit_code == 0


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "--format", "nagios", "--pasive"],
        ["run", "--only", "--format=nagios", "extra|words"],
        ["--format", "nagios", "run"],
        ["run", "--format", "nagios", "--output", "/nonexistent/report"],
        ["run", "--format", "nagios", "--config", "/nonexistent/config.yaml"],
        ["run", "--format", "nagios", "--config", "/nonexistent/config.yaml", "--dry-run"],
    ],
    ids=" ".join,
)
def test_under_nagios_a_mistake_is_unknown_and_not_critical(arguments):
    result = hsm_validate(*arguments)
    assert (result.exit_code, result.stdout[:14], "|" in result.stdout) == (
        3,
        "HSM UNKNOWN - ",
        False,
    )
    assert hsm_validate(*(each.replace("nagios", "json") for each in arguments)).exit_code == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=str)
def test_an_interrupted_run_abandons_nothing_and_reports_that_it_stopped(
    bunker, live, tmp_path, monkeypatch, number
):
    offer = bunker.device.offer_credential

    def interrupt_twice(*args):
        os.kill(os.getpid(), number)
        time.sleep(0.02)  # the bunker is in the middle of the request, with a code at large
        os.kill(os.getpid(), number)
        time.sleep(0.02)
        return offer(*args)

    monkeypatch.setattr(bunker.device, "offer_credential", interrupt_twice)
    handler = signal.getsignal(number)
    result = hsm_validate("run", *live, "--format", "json", "--output", tmp_path / "report")
    [report] = json.loads((tmp_path / "report").read_text())["bunkers"]
    assert [check["id"] for check in report["checks"][-2:]] == ["message_signing", "interrupted"]
    assert (result.exit_code, signal.getsignal(number)) == (2, handler)
    assert (bunker.hazards, bunker.waiting_credentials, len(bunker.payments)) == ([], [], 1)


def test_ctrl_c_before_the_run_begins_is_no_verdict(monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr("bunker_contract.config.load_deployments", interrupt)
    result = hsm_validate("run")
    assert (result.exit_code, result.stderr) == (2, "Error: interrupted\n")


def test_a_crash_is_no_verdict(live, monkeypatch):
    monkeypatch.setattr("bunker_contract.checks.session.guards", None)
    result = hsm_validate("run", *live, "--passive", "--format", "json")
    assert (result.exit_code, "it crashed: AttributeError" in result.stdout) == (2, True)


def test_a_passive_run_needs_no_turn_directory(bunker_url, tmp_path):
    (tmp_path / "file").touch()
    options = ["--config", write_config(tmp_path, TWO_TIER, "turn_dir: file/turns", url=bunker_url)]
    assert hsm_validate("run", *options, "--passive").exit_code == 0
    result = hsm_validate("run", *options)
    assert (result.exit_code, "the turn could not be had" in result.stdout) == (2, True)


@pytest.mark.bunker(policy=TWO_TIER | {"priv_over_ux": True, "set_sl": "a locker key of its own"})
def test_init_pins_no_policy_that_it_cannot_show(bunker, bunker_url, tmp_path):
    config = tmp_path / "config.yaml"
    assert (
        "the policy is hidden"
        in hsm_validate("init", "--url", bunker_url, "--output", config).output
    )
    assert bunker.device.hsm.policy.hash not in config.read_text()
    (tmp_path / "config-policy.json").write_text(json.dumps(TWO_TIER | {"priv_over_ux": True}))
    assert hsm_validate("run", "--config", config, "--passive").exit_code == 2
    pin = f"policy:\n  hash: {bunker.device.hsm.policy.hash}"
    config.write_text(config.read_text().replace("policy:", pin))
    result = hsm_validate("run", "--config", config, "--passive")
    assert (result.exit_code, "unchanged since pinned" in result.output) == (0, True)


def test_a_dry_run_tells_that_a_chosen_check_is_out_of_reach(tmp_path):
    config = write_config(tmp_path, {"rules": [{"local_conf": True}]})
    assert hsm_validate("run", "--config", config, "--dry-run").exit_code == 0
    result = hsm_validate("run", "--config", config, "--dry-run", "--only", "rule1_auto_approves")
    assert (result.exit_code, "the person at the keypad" in result.stderr) == (2, True)


@pytest.mark.bunker_hazards(allow=["reused_totp_step"])
def test_the_sample_config_passes_at_the_cost_that_the_dry_run_gives(bunker, live):
    assert (
        "healthy device: 3 approvals, 5 refusals, 10,002 sats"
        in hsm_validate("run", *live, "--dry-run").output
    )
    assert not bunker.journal.entries
    result, hsm = hsm_validate("run", *live), bunker.device.hsm
    assert (result.exit_code, hsm.approvals, hsm.refusals, sum(hsm.spent)) == (0, 3, 5, 10_002)
    assert "for a fresh TOTP step" in result.stderr and ALICE_SECRET not in result.output


def test_passive_needs_no_secret_and_a_full_run_says_which_is_missing(bunker, live, monkeypatch):
    monkeypatch.delenv("ALICE_TOTP_SECRET")
    assert hsm_validate("run", *live, "--passive").exit_code == 0
    for dry_run in [], ["--dry-run"]:
        result = hsm_validate("run", *live, *dry_run)
        assert (result.exit_code, "ALICE_TOTP_SECRET is empty" in result.stderr) == (2, True)
    assert bunker.device.hsm.approvals == 0


def test_only_runs_one_check_and_what_it_needs(bunker, live):
    assert hsm_validate("run", *live, "--only", "message_signing").exit_code == 0
    assert (bunker.device.hsm.approvals, bunker.device.hsm.refusals) == (1, 0)
    assert "no check nothing" in hsm_validate("run", *live, "--only", "nothing").stderr


def test_an_unreachable_bunker_fails():
    result = hsm_validate(
        "run", "--config", SAMPLE_CONFIG, "--passive", "--url", run(closed_port())
    )
    assert (
        result.exit_code,
        "seen: unreachable" in result.output,
        "what to do:" in result.output,
    ) == (1, True, True)


HOSTILE = '<b>"|\x1b[31m\\\n'


@pytest.mark.bunker(policy=TWO_TIER | {"notes": HOSTILE})
def test_each_format_carries_the_failure_and_keeps_text_as_text(live, tmp_path):
    def report(form):
        result = hsm_validate("run", *live, "--passive", "--format", form)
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
    bunker.poll()
    assert hsm_validate("run", *live, "--format", "nagios", *arguments).exit_code == code


def test_a_bad_config_replaces_the_last_good_report(live, tmp_path):
    output = ("--passive", "--format", "prometheus", "--output", tmp_path / "hsm.prom")
    assert hsm_validate("run", *live, *output).exit_code == 0
    assert "hsm_validate_exit_code 0" in (tmp_path / "hsm.prom").read_text()
    assert hsm_validate("run", "--config", tmp_path / "absent.yaml", *output).exit_code == 2
    assert "hsm_validate_exit_code 2" in (tmp_path / "hsm.prom").read_text()
    assert [path.name for path in tmp_path.iterdir()] == ["hsm.prom"]


def test_an_output_that_cannot_be_written_costs_the_device_nothing(bunker, live, tmp_path):
    assert hsm_validate("run", *live, "--output", tmp_path / "absent" / "report").exit_code == 2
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
        result = hsm_validate("run", "--config", config, "--passive")
        east, west = result.output.split("\nwest\n")
        assert (result.exit_code, "FAIL" in east, "period: expected 1,440, running 5" in west) == (
            1,
            False,
            True,
        )
        assert (
            hsm_validate("run", "--config", config, "--passive", "--bunker", "east").exit_code == 0
        )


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
    assert hsm_validate("run", "--config", config, "--passive").exit_code == 0
    assert (
        load_deployments(config)[0].headers["CF-Access-Client-Secret"].read() == "a service token"
    )


def test_init_writes_a_config_that_passes_and_overwrites_nothing(bunker, bunker_url, tmp_path):
    config = tmp_path / "config.yaml"
    assert hsm_validate("init", "--url", bunker_url, "--output", config).exit_code == 0
    assert "REVIEW IT" in config.read_text()
    assert hsm_validate("run", "--config", config, "--passive").exit_code == 0
    assert "exists" in hsm_validate("init", "--url", bunker_url, "--output", config).stderr
    bunker.reset({"policy": TWO_TIER | {"warnings_ok": True}})
    assert hsm_validate("run", "--config", config, "--passive").exit_code == 1


def test_the_shipped_probes_are_what_the_command_writes(tmp_path):
    def outline(folder):
        device = FakeBunker().device
        return {path.name: device.preview(path.read_bytes()) for path in folder.glob("*.psbt")}

    assert hsm_validate("probes", "--config", SAMPLE_CONFIG, "--output", tmp_path).exit_code == 0
    assert outline(tmp_path) == outline(FIXTURES / "probes") != {}
