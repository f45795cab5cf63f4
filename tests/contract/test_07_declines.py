"""One row for each way in which a request can be turned down, with the exact outcome and cause."""

import asyncio
from dataclasses import dataclass, field

import pytest

from bunker_contract import loopback
from bunker_contract.recordings.browser import settle
from ckbunker_client import Cause, Code, Password, SignStatus, Totp
from fake_bunker import ALICE_SECRET, TWO_TIER, Payment, multisig_setup
from tests.common import ANYTHING, MESSAGE_PATH, PAYEES, USERS, offer_code, with_browser

pytestmark = pytest.mark.fake_only("each row needs its own policy, a fault or the keypad")

REJECTED, FAILED = SignStatus.REJECTED, SignStatus.FAILED


@dataclass
class Row:
    status: SignStatus
    cause: Cause
    reason: str
    rule: dict | None = None
    policy: dict | None = None
    psbt: dict = field(default_factory=dict)
    call: dict = field(default_factory=dict)
    first: str = ""
    fault: str = ""
    may_have_signed: bool = False


def by_rule(reason, **rule):
    psbt, call = rule.pop("psbt", {}), rule.pop("call", {})
    return Row(
        REJECTED, Cause.POLICY, f"Rejected: rule #1: {reason}", rule=rule, psbt=psbt, call=call
    )


def by_device(cause, reason, **psbt):
    return Row(FAILED, cause, f"Coldcard Error: {reason}", psbt=psbt)


def by_auth(credential, problem):
    reason = f"User '{credential.user}' gave wrong auth value: {problem}"
    return Row(REJECTED, Cause.AUTH, reason, call={"auth": [credential]})


ROWS = {
    "no rules": Row(REJECTED, Cause.POLICY, "Rejected: no txn signing allowed", policy={}),
    "over the cap": by_rule("amount exceeded", max_amount=8_999),
    "over the budget": by_rule("would exceed period spending", per_period=8_999),
    "no user": by_rule("need user(s) confirmation", users=["alice"]),
    "too few users": by_rule(
        "need more users to confirm (got 1 of 2)",
        users=["alice", "bob"],
        call={"auth": [Totp("alice", ALICE_SECRET)]},
    ),
    "not whitelisted": by_rule(
        f"non-whitelisted address: {PAYEES[1]}",
        whitelist=PAYEES[:1],
        psbt={"sats": [Payment(9_000, PAYEES[1])]},
    ),
    "not attested": by_rule(
        "missing attestation for output 0", whitelist=PAYEES, whitelist_opts={"mode": "ATTEST"}
    ),
    "no local code": by_rule("local operator didn't confirm", local_conf=True),
    "not multisig": by_rule("not multisig", wallet="vault"),
    "not single-key": by_rule("wrong wallet", wallet="1", psbt={"wallet": "vault"}),
    "too little comes back": by_rule(
        "does not meet self transfer threshold, expected: 90.00, actual: 84.46",
        min_pct_self_transfer=90,
    ),
    "inputs against outputs": by_rule(
        "unequal number of inputs and outputs", patterns=["EQ_NUM_INS_OUTS"]
    ),
    "own inputs against outputs": by_rule(
        "unequal number of own inputs and outputs",
        patterns=["EQ_NUM_OWN_INS_OUTS"],
        psbt={"inputs": 2},
    ),
    "unequal amounts": by_rule("not all output amounts are equal", patterns=["EQ_OUT_AMOUNTS"]),
    "a warning": Row(
        REJECTED, Cause.WARNINGS, "Rejected: has 1 warning(s)", psbt={"flaw": "big_fee"}
    ),
    "no card": Row(
        REJECTED,
        Cause.NO_AUDIT_LOG,
        "Could not log details, and must_log is set",
        policy=ANYTHING | {"must_log": True},
        first="eject_sd",
    ),
    "wrong code": by_auth(Code("alice", "000000"), "mismatch"),
    "ancient step": by_auth(Code("alice", "000000", step=1000), "range"),
    "wrong password": by_auth(Password("carol", "wrong horse"), "mismatch"),
    "password for a code": by_auth(Password("alice", "not a code"), "expect otp"),
    "unknown user": by_auth(Code("nobody", "000000"), "unknown user"),
    "another wallet": by_device(
        Cause.OTHER_WALLET,
        "None of the keys involved in this transaction belong to this Coldcard (need 73C5DA0A, found 397A4A50)",
        flaw="other_wallet",
    ),
    "change fraud": by_device(
        Cause.CHANGE_FRAUD, "Output#1: Change output is fraudulent", flaw="change_fraud"
    ),
    "fatal fee": by_device(
        Cause.BAD_FEE, "Network fee bigger than 10% of total amount (it is 20%).", flaw="fatal_fee"
    ),
    "overspend": by_device(Cause.BAD_FEE, "Outputs worth more than inputs!", flaw="overspend"),
    "no key paths": by_device(
        Cause.BAD_PSBT, "PSBT does not contain any key path information.", flaw="no_key_paths"
    ),
    "no coin": by_device(
        Cause.BAD_PSBT,
        "Missing own UTXO(s). Cannot determine value being signed",
        flaw="missing_utxo",
    ),
    "duplicate input": by_device(Cause.BAD_PSBT, "Duplicate inputs", flaw="duplicate_input"),
    "sighash none": by_device(
        Cause.BAD_PSBT,
        "Sighash NONE is not allowed as funds could be going anywhere.",
        flaw="sighash_none",
    ),
    "taproot": by_device(
        Cause.BAD_PSBT, "Install EDGE firmware to spend taproot.", flaw="taproot_input"
    ),
    "cosigner missing": Row(
        FAILED,
        Cause.CANNOT_FINALIZE,
        "Coldcard Error: PSBT output failed",
        psbt={"wallet": "vault"},
        call={"finalize": True},
        may_have_signed=True,
    ),
    "truncated": Row(
        FAILED,
        Cause.TRUNCATED,
        "the PSBT is truncated: it breaks off after 324 bytes",
        psbt={"flaw": "truncated"},
    ),
    "too big": Row(
        FAILED,
        Cause.TOO_BIG,
        "the PSBT is 15,394 bytes, and CKBunker's 20,000-character frame holds 14,916",
        psbt={"inputs": 69},
    ),
    "broadcast unfinished": Row(
        FAILED, Cause.BAD_REQUEST, "broadcast=True needs finalize=True", call={"broadcast": True}
    ),
    "future step": Row(
        FAILED,
        Cause.BAD_REQUEST,
        "a code names a TOTP step in the future",
        call={"auth": [Code("alice", "000000", step=60_000_001)]},
    ),
    "unplugged": Row(FAILED, Cause.DEVICE_MISSING, "the bunker has no Coldcard", first="unplug"),
    "slot taken": Row(FAILED, Cause.SLOT_TAKEN, "hash mismatch", fault="foreign_upload"),
    "bad signature": Row(
        FAILED,
        Cause.BAD_SIGNATURE,
        "input 0: its signature does not verify",
        fault="bad_signature",
        may_have_signed=True,
    ),
    "lost download": Row(
        FAILED,
        Cause.LOST_RESULT,
        "the bunker finished without sending the result",
        fault="lost_download",
        may_have_signed=True,
    ),
    "dropped": Row(
        SignStatus.WS_ERROR,
        Cause.CONNECTION_LOST,
        "the connection to the bunker was lost",
        fault="drop_after_sign",
        may_have_signed=True,
    ),
    "gateway down": Row(
        SignStatus.WS_ERROR, Cause.BAD_GATEWAY, "the answer was HTTP 502", fault="bad_gateway"
    ),
    "stalled": Row(
        SignStatus.TIMEOUT,
        Cause.TIMEOUT,
        "after 120 s, still waiting for the device",
        fault="stall",
        may_have_signed=True,
    ),
}


@pytest.mark.looptime
@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
async def test_decline(row):
    policy = {"period": 60, "rules": [row.rule or {}]} if row.policy is None else row.policy
    async with loopback(policy=policy, users=USERS, multisig=[multisig_setup()]) as pair:
        if row.first:
            getattr(pair.bunker, row.first)()
        if row.fault:
            pair.bunker.inject(row.fault)
        result = await pair.client.submit_psbt(pair.psbt(**{"sats": 9_000} | row.psbt), **row.call)
        assert (result.status, result.cause, result.reason) == (row.status, row.cause, row.reason)
        assert (result.may_have_signed, result.psbt, result.transaction) == (
            row.may_have_signed,
            None,
            None,
        )
        assert pair.bunker.device.hsm.refusals == (row.status is REJECTED)


async def test_the_person_says_no():
    async with loopback(policy=None) as pair:
        call = asyncio.create_task(pair.client.submit_psbt(pair.psbt(9_000)))
        await settle()
        pair.bunker.refuse()
        result = await call
    assert (result.status, result.cause, result.may_have_signed) == (REJECTED, Cause.PERSON, False)


async def test_a_used_step():
    async with loopback() as pair, pair.new_client() as second:
        assert await pair.client.submit_psbt(pair.psbt(20_000), auth=pair.credential())
        result = await second.submit_psbt(pair.psbt(20_000), auth=pair.credential())
    assert (result.status, result.cause, result.auth_failures) == (
        REJECTED,
        Cause.AUTH,
        {"alice": "replay"},
    )


async def test_someone_elses_credential():
    async with with_browser() as (pair, tab):
        await offer_code(pair, tab)
        result = await pair.client.submit_psbt(pair.psbt(20_000))
    assert (result.status, result.cause, result.may_have_signed) == (
        FAILED,
        Cause.FOREIGN_CREDENTIALS,
        False,
    )


@pytest.mark.parametrize(
    ("text", "path", "status", "cause", "reason"),
    [
        ("hello", "m/1", REJECTED, Cause.POLICY, "Coldcard refused request based on policy."),
        ("x", MESSAGE_PATH, FAILED, Cause.BAD_MESSAGE, "Coldcard Error: msg too short (min. 2)"),
        (
            "hello",
            "nonsense",
            FAILED,
            Cause.BAD_MESSAGE,
            "Coldcard Error: invalid characters in path",
        ),
        (
            "x" * 3000,
            MESSAGE_PATH,
            FAILED,
            Cause.BAD_MESSAGE,
            "text and path must be ASCII, up to 240 characters",
        ),
    ],
    ids=["path not allowed", "too short", "not a path", "too long"],
)
async def test_message_decline(text, path, status, cause, reason):
    async with loopback(policy=TWO_TIER) as pair:
        result = await pair.client.sign_message(text, path)
        assert (result.status, result.cause, result.reason, result.signature) == (
            status,
            cause,
            reason,
            None,
        )
        assert (await pair.client.status()).connected
