"""The decline matrix: each way in which a payment can be turned down.

Our own client must give the exact status, cause and reason. Of any other, `bunker-conformance`
asks only whether it was refused or failed.
"""

from dataclasses import dataclass, field
from typing import Any

from ckbunker_client import Cause, Code, Credential, Password, SignStatus
from fake_bunker import ALICE_SECRET, FakeBunker, Payment, Setup, User, multisig_setup, policy

USERS = {"alice": User("totp", ALICE_SECRET), "carol": User("password", "correct horse")}
"""Those on the device in every row."""

_REJECTED = SignStatus.REJECTED
_FAILED = SignStatus.FAILED
_PAYEES = ["tb1q0n7ckr4e3txt56n4z2jvuesj0t4gzz2l264ggx", "n15nv6ny1HmrPTVFENPtHVtJjF9QLdUn11"]


@dataclass(frozen=True)
class Decline:
    """A payment of 9,000 sats, what stands in its way, and what our client says."""

    status: SignStatus
    cause: Cause
    reason: str
    rule: dict[str, Any] = field(default_factory=dict)
    policy: dict[str, Any] | None = None
    """In place of one with only `rule`."""
    psbt: dict[str, Any] = field(default_factory=dict)
    """Arguments of `FakeBunker.psbt`."""
    call: dict[str, Any] = field(default_factory=dict)
    """Arguments of `submit_psbt`."""
    first: str = ""
    """An event that comes before the call."""
    fault: str = ""
    may_have_signed: bool = False

    def setup(self) -> Setup:
        """The settings of its fake."""
        terms = self.policy
        if terms is None:
            terms = {"period": 60, "rules": [self.rule]}
        return {"policy": {**policy(), **terms}, "users": USERS, "multisig": [multisig_setup()]}

    def stage(self, bunker: FakeBunker) -> bytes:
        """Bring about its event and its fault, and give its PSBT."""
        if self.first:
            getattr(bunker, self.first)()
        if self.fault:
            bunker.inject(self.fault)
        arguments: dict[str, Any] = {"sats": 9_000} | self.psbt
        return bunker.psbt(**arguments)


def _by_rule(reason: str, **rule: Any) -> Decline:
    psbt = rule.pop("psbt", {})
    call = rule.pop("call", {})
    return Decline(
        _REJECTED, Cause.POLICY, f"Rejected: rule #1: {reason}", rule=rule, psbt=psbt, call=call
    )


def _by_device(cause: Cause, reason: str, **psbt: Any) -> Decline:
    return Decline(_FAILED, cause, f"Coldcard Error: {reason}", psbt=psbt)


def _by_auth(credential: Credential, problem: str) -> Decline:
    reason = f"User '{credential.user}' gave wrong auth value: {problem}"
    return Decline(_REJECTED, Cause.AUTH, reason, call={"auth": [credential]})


DECLINES = {
    "no rules": Decline(_REJECTED, Cause.POLICY, "Rejected: no txn signing allowed", policy={}),
    "over the cap": _by_rule("amount exceeded", max_amount=8_999),
    "over the budget": _by_rule("would exceed period spending", per_period=8_999),
    "no user": _by_rule("need user(s) confirmation", users=["alice"]),
    "too few users": _by_rule(
        "need more users to confirm (got 1 of 2)",
        users=["alice", "carol"],
        call={"auth": [Password("carol", USERS["carol"].secret)]},
    ),
    "not whitelisted": _by_rule(
        f"non-whitelisted address: {_PAYEES[1]}",
        whitelist=_PAYEES[:1],
        psbt={"sats": [Payment(9_000, _PAYEES[1])]},
    ),
    "not attested": _by_rule(
        "missing attestation for output 0", whitelist=_PAYEES, whitelist_opts={"mode": "ATTEST"}
    ),
    "no local code": _by_rule("local operator didn't confirm", local_conf=True),
    "not multisig": _by_rule("not multisig", wallet="vault"),
    "not single-key": _by_rule("wrong wallet", wallet="1", psbt={"wallet": "vault"}),
    "too little comes back": _by_rule(
        "does not meet self transfer threshold, expected: 90.00, actual: 84.46",
        min_pct_self_transfer=90,
    ),
    "inputs against outputs": _by_rule(
        "unequal number of inputs and outputs", patterns=["EQ_NUM_INS_OUTS"]
    ),
    "own inputs against outputs": _by_rule(
        "unequal number of own inputs and outputs",
        patterns=["EQ_NUM_OWN_INS_OUTS"],
        psbt={"inputs": 2},
    ),
    "unequal amounts": _by_rule("not all output amounts are equal", patterns=["EQ_OUT_AMOUNTS"]),
    "a warning": Decline(
        _REJECTED, Cause.WARNINGS, "Rejected: has 1 warning(s)", psbt={"flaw": "big_fee"}
    ),
    "no card": Decline(
        _REJECTED,
        Cause.NO_AUDIT_LOG,
        "Could not log details, and must_log is set",
        policy={"rules": [{}], "must_log": True},
        first="eject_sd",
    ),
    "wrong code": _by_auth(Code("alice", "000000"), "mismatch"),
    "ancient step": _by_auth(Code("alice", "000000", step=1000), "range"),
    "wrong password": _by_auth(Password("carol", "wrong horse"), "mismatch"),
    "password for a code": _by_auth(Password("alice", "not a code"), "expect otp"),
    "unknown user": _by_auth(Code("nobody", "000000"), "unknown user"),
    "another wallet": _by_device(
        Cause.OTHER_WALLET,
        "None of the keys involved in this transaction belong to this Coldcard "
        "(need 73C5DA0A, found 397A4A50)",
        flaw="other_wallet",
    ),
    "change fraud": _by_device(
        Cause.CHANGE_FRAUD, "Output#1: Change output is fraudulent", flaw="change_fraud"
    ),
    "fatal fee": _by_device(
        Cause.BAD_FEE, "Network fee bigger than 10% of total amount (it is 20%).", flaw="fatal_fee"
    ),
    "overspend": _by_device(Cause.BAD_FEE, "Outputs worth more than inputs!", flaw="overspend"),
    "no key paths": _by_device(
        Cause.BAD_PSBT, "PSBT does not contain any key path information.", flaw="no_key_paths"
    ),
    "no coin": _by_device(
        Cause.BAD_PSBT,
        "Missing own UTXO(s). Cannot determine value being signed",
        flaw="missing_utxo",
    ),
    "duplicate input": _by_device(Cause.BAD_PSBT, "Duplicate inputs", flaw="duplicate_input"),
    "sighash none": _by_device(
        Cause.BAD_PSBT,
        "Sighash NONE is not allowed as funds could be going anywhere.",
        flaw="sighash_none",
    ),
    "taproot": _by_device(
        Cause.BAD_PSBT, "Install EDGE firmware to spend taproot.", flaw="taproot_input"
    ),
    "cosigner missing": Decline(
        _FAILED,
        Cause.CANNOT_FINALIZE,
        "Coldcard Error: PSBT output failed",
        psbt={"wallet": "vault"},
        call={"finalize": True},
        may_have_signed=True,
    ),
    "truncated": Decline(
        _FAILED,
        Cause.TRUNCATED,
        "the PSBT is truncated: it breaks off after 324 bytes",
        psbt={"flaw": "truncated"},
    ),
    "too big": Decline(
        _FAILED,
        Cause.TOO_BIG,
        "the PSBT is 15,394 bytes, and CKBunker's 20,000-character frame holds 14,916; "
        "it would fit with witness UTXOs alone (9,529 bytes), "
        "or with fewer inputs, the first 66 of 69 (14,731 bytes)",
        psbt={"inputs": 69},
    ),
    "broadcast unfinished": Decline(
        _FAILED, Cause.BAD_REQUEST, "broadcast=True needs finalize=True", call={"broadcast": True}
    ),
    "future step": Decline(
        _FAILED,
        Cause.BAD_REQUEST,
        "a code names a TOTP step in the future",
        call={"auth": [Code("alice", "000000", step=60_000_001)]},
    ),
    "unplugged": Decline(
        _FAILED, Cause.DEVICE_MISSING, "[Errno 111] Connection refused", first="unplug"
    ),
    "slot taken": Decline(_FAILED, Cause.SLOT_TAKEN, "hash mismatch", fault="foreign_upload"),
    "bad signature": Decline(
        _FAILED,
        Cause.BAD_SIGNATURE,
        "input 0: its signature does not verify",
        fault="bad_signature",
        may_have_signed=True,
    ),
    "lost download": Decline(
        _FAILED,
        Cause.LOST_RESULT,
        "the bunker finished without sending the result",
        fault="lost_download",
        may_have_signed=True,
    ),
    "dropped": Decline(
        SignStatus.WS_ERROR,
        Cause.CONNECTION_LOST,
        "the connection to the bunker was lost",
        fault="drop_after_sign",
        may_have_signed=True,
    ),
    "gateway down": Decline(
        SignStatus.WS_ERROR, Cause.BAD_GATEWAY, "the answer was HTTP 502", fault="bad_gateway"
    ),
    "stalled": Decline(
        SignStatus.TIMEOUT,
        Cause.TIMEOUT,
        "after 120 s, still waiting for the device, which has the request and is slow to answer",
        fault="stall",
        may_have_signed=True,
    ),
}
"""By name."""
