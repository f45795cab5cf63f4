"""`hsm-validate policy` as an operator runs it."""

import json

import pytest
from click.testing import CliRunner

from bunker_contract.cli import main
from fake_bunker import TWO_TIER, FakeBunker, multisig_setup
from tests.common import FIXTURES, PAYEES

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
    ],
)
def test_would_sign(tmp_path, psbt, arguments, code, words):
    (tmp_path / "a.psbt").write_bytes(FakeBunker(multisig=[multisig_setup()]).psbt(**psbt))
    result = policy_command(tmp_path, "would-sign", TWO_TIER, tmp_path / "a.psbt", *arguments)
    assert (result.exit_code, words in result.output) == (code, True), result.output


LIMITED = {"max_amount": 5_000, "per_period": 9_000}


@pytest.mark.parametrize(
    ("change", "codes"),
    [
        ({}, []),
        ({"rules": [LIMITED, LIMITED]}, []),
        ({"rules": [{"users": ["alice", "bob"]}, {"users": ["alice"]}]}, []),
        ({"rules": [{"users": ["alice"]}, {"users": ["alice", "bob"]}]}, ["shadowed"]),
        ({"rules": [LIMITED, LIMITED | {"users": ["alice"]}]}, ["shadowed"]),
        ({"rules": [{"max_amount": 0}]}, ["zero-cap"]),
        ({"rules": [{}]}, ["unlimited"]),
        ({"rules": [{"max_amount": 5_000}]}, ["no-period-limit"]),
        (
            {"rules": [LIMITED | {"whitelist": [address]} for address in PAYEES[:2]]},
            ["split-whitelist"],
        ),
        (
            {"rules": [LIMITED | {"whitelist": ["bc1q0n7ckr4e3txt56n4z2jvuesj0t4gzz2lquwmn4"]}]},
            ["other-chain"],
        ),
        ({"warnings_ok": "false"}, ["string-flag"]),
        ({"set_sl": None, "allow_sl": None}, ["no-allow-sl"]),
        ({"boot_to_hsm": "xyzzy"}, ["boot-to-hsm"]),
    ],
)
def test_lint(tmp_path, change, codes):
    result = policy_command(tmp_path, "lint", TWO_TIER | change)
    assert ([line.split(":")[0] for line in result.output.splitlines()[:-1]], result.exit_code) == (
        codes,
        bool(codes),
    )
