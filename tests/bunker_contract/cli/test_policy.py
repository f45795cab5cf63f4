"""`hsm-validate policy` as an operator runs it."""

import json

import pytest
from click.testing import CliRunner

from bunker_contract import serve_in_thread
from bunker_contract.cli import main
from fake_bunker import TWO_TIER, FakeBunker, Payment, multisig_setup
from tests.common import FIXTURES

WALLET = "wallet: {fingerprint: 73C5DA0A}"
TAPROOT = "tb1p0mmfkl70wtvnvwp8jht32r98zz57qgy8nzgamn7z2ap05hqn7atsj3g4u3"
ROWS = json.loads((FIXTURES / "policy-table.json").read_text())["cases"]


def validate(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def policy_command(tmp_path, command, policy, *arguments):
    (tmp_path / "policy.json").write_text(policy if isinstance(policy, str) else json.dumps(policy))
    return validate("policy", command, tmp_path / "policy.json", *arguments)


def test_explain_gives_the_devices_summary_and_both_hashes(tmp_path):
    row = next(row for row in ROWS if row["policy"] == TWO_TIER)
    output = policy_command(tmp_path, "explain", TWO_TIER).output
    assert all(
        text in output
        for text in (row["summary"], row["policy_hash"], row["after_reboot"]["policy_hash"])
    )


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ('{"period": 0}', "must be in range"),
        ('{"a": 1,}', "line 1 column"),
        ('{"a": 1, "a": 2}', "twice"),
        ("[]", "object"),
        ('{"rules": [{"max_amount": 0.5}]}', "must be integer. Amounts are whole sats, not BTC"),
    ],
)
def test_a_policy_that_cannot_be_loaded(tmp_path, policy, words):
    result = policy_command(tmp_path, "explain", policy)
    assert (result.exit_code, words in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("psbt", "arguments", "code", "words"),
    [
        ({"sats": 9_000}, [], 0, "rule #1: need user(s) confirmation\nSigned by rule #2."),
        ({"sats": 20_000}, [], 1, "rule #2: amount exceeded\nRefused"),
        ({"sats": 20_000, "wallet": "vault"}, ["--user", "alice"], 0, "Signed by rule #1."),
        ({"sats": 1, "flaw": "big_fee"}, [], 1, "Refused: has 1 warning(s)"),
        ({"sats": 1, "flaw": "change_fraud"}, [], 1, "Change output is fraudulent"),
        ({"sats": 1, "flaw": "truncated"}, [], 2, "truncated"),
        ({"sats": 1}, ["--user", "alicia"], 2, "names no user 'alicia'"),
        ({"sats": 1}, ["--fingerprint", "xyz"], 2, "8 hex digits"),
        ({"sats": 1, "inputs": 120}, [], 1, "too big for CKBunker"),
        ({"sats": 1, "wallet": "p2tr"}, [], 1, "Taproot"),
        ({"sats": 1, "wallet": "p2tr"}, ["--firmware", "4.2.0"], 1, "Taproot"),
        ({"sats": 1, "wallet": "p2tr"}, ["--firmware", "6.6.0X"], 0, "Signed by rule #2."),
        ({"sats": [Payment(1, TAPROOT)]}, ["--firmware", "4.2.0"], 1, "cannot pay a Taproot"),
        ({"sats": 1, "flaw": "duplicate_input"}, [], 1, "Duplicate inputs"),
    ],
)
def test_would_sign(tmp_path, psbt, arguments, code, words):
    (tmp_path / "a.psbt").write_bytes(FakeBunker(multisig=[multisig_setup()]).psbt(**psbt))
    result = policy_command(tmp_path, "would-sign", TWO_TIER, tmp_path / "a.psbt", *arguments)
    assert (result.exit_code, words in result.output) == (code, True), result.output


@pytest.fixture
def files(tmp_path, monkeypatch):
    """In the working folder: the sample policy, a looser one, a PSBT and some payments."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.json").write_text(json.dumps(TWO_TIER))
    (tmp_path / "new.json").write_text(json.dumps(TWO_TIER | {"period": 720}))
    (tmp_path / "a.psbt").write_bytes(FakeBunker().psbt(9_000))
    rows = "".join(f"2026-03-01 10:{minute:02},10000\n" for minute in range(60))
    (tmp_path / "paid.csv").write_text("time,sats\n" + rows * 2)
    return tmp_path


COMMANDS = {
    "explain old.json": (0, "policy_hash_after_reboot"),
    "lint old.json": (0, "findings"),
    "would-sign old.json a.psbt": (0, "signed"),
    "backtest old.json paid.csv": (0, "refused"),
    "diff old.json new.json": (1, "is_looser"),
    "diff new.json old.json": (0, "tighter"),
    "exposure old.json": (0, "callers"),
}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_takes_a_firmware_and_gives_json(files, command):
    code, key = COMMANDS[command]
    result = validate("policy", *command.split(), "--firmware", "5.6.1", "--format", "json")
    assert (result.exit_code, key in json.loads(result.output)) == (code, True)
    unknown = validate("policy", *command.split(), "--firmware", "9.9")
    assert (unknown.exit_code, "4.2.0" in unknown.stderr) == (2, True)


def test_backtest(files):
    output = validate("policy", "backtest", "old.json", "paid.csv").output
    assert "      1  2026-03-01 10:00:00           10,000  signed by rule #2\n" in output
    assert f"2026-03-01 10:00  |{'#' * 40}|  100%  15 refused\n" in output
    assert "Signed: 5 payments, 50,000 sats\nRefused: 115 payments" in output
    assert "SHUT DOWN at 2026-03-01 10:52:00 (payment 53)" in output
    result = json.loads(
        validate(*["policy", "backtest", "old.json", "paid.csv", "--format", "json"]).output
    )
    assert (result["signed"], result["refused"], result["peaks"][1]["sats"]) == (5, 115, 50_000)


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_cell_cannot_steer_the_terminal_or_forge_a_line(files, form):
    (files / "listed.json").write_text(json.dumps({"rules": [{"whitelist": [TAPROOT]}]}))
    cell = "\x1b[2J\u202e{0}\nSigned: 9"
    (files / "paid.csv").write_text(f'time,sats,address\n2026-03-01,1,"{cell}"', "utf-8")
    output = validate("policy", "backtest", "listed.json", "paid.csv", "--format", form).output
    assert output.isascii() and "\x1b" not in output and "\nSigned: 9" not in output
    assert form == "text" or json.loads(output)["payments"][0]["address"] == cell


def test_a_bad_row_exits_2(files):
    (files / "paid.csv").write_text("time,sats\n2026-03-01,0.001")
    result = validate("policy", "backtest", "old.json", "paid.csv")
    assert (result.exit_code, "row 2: the amount '0.001' looks like BTC" in result.stderr) == (
        2,
        True,
    )


def test_diff(files):
    output = validate("policy", "diff", "old.json", "new.json").output
    assert "NEW lets 150,000 sats go within 12 h 1 s with no user" in output
    assert "at 11 h 59 min 59 s:\n      5 x 10,000 sats to an unlisted address" in output
    assert output.endswith("NEW is LOOSER in 2 ways, and tighter in 0 ways.\n")


def test_a_diff_that_cannot_decide_exits_2(files, monkeypatch):
    monkeypatch.setattr("bunker_contract.analysis.diff.access.MOST_STEPS", 0)
    result = validate("policy", "diff", "old.json", "new.json")
    assert (result.exit_code, "Cannot decide" in result.output) == (2, True)


def test_exposure(files):
    rows = [line.split() for line in validate("policy", "exposure", "old.json").output.splitlines()]
    assert ["only", "the", "bunker", "any", "address", "100,000", "100,000", "400,000"] in rows
    assert ["alice", "any", "address", "1,100,000", "1,100,000", "4,400,000"] in rows


def test_the_live_commands_leave_the_device_alone(files):
    bunker = FakeBunker()
    bunker.device.sign_psbt(bunker.psbt(9_000))
    bunker.poll()
    with serve_in_thread(bunker) as url:
        (files / "site.yaml").write_text(f"url: {url}\npolicy: {{file: old.json}}\n" + WALLET)
        asked = {
            command: validate("policy", *command.split(), "--url", url)
            for command in (
                "budget",
                "ask 20,000",
                "ask 20000 --user alice",
                "ask a.psbt",
                "ask 0.5",
            )
        }
        configured = validate("policy", "budget", "--config", "site.yaml", "--format", "json")
    assert [result.exit_code for result in asked.values()] == [0, 1, 0, 0, 2]
    assert (
        "rule #2: 41,000 of 50,000 sats left\nThe budgets renew in 1 d." in asked["budget"].output
    )
    assert "It would be signed now with alice." in asked["ask 20,000"].output
    assert configured.exit_code == 0, configured.output
    assert json.loads(configured.output)["budgets"][1]["left"] == 41_000
    assert (bunker.device.hsm.approvals, bunker.device.hsm.refusals) == (1, 0)


def test_a_hidden_budget_and_a_bunker_that_is_gone_exit_2(files):
    with serve_in_thread(FakeBunker(policy=TWO_TIER | {"priv_over_ux": True})) as url:
        hidden = [validate("policy", *each, "--url", url) for each in (["budget"], ["ask", "1000"])]
    assert [(each.exit_code, "Unknown: " in each.output) for each in hidden] == [(2, True)] * 2
    gone = validate("policy", "budget", "--url", url)
    assert (gone.exit_code, "connect" in gone.stderr.lower()) == (2, True)
