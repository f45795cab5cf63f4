"""Policies in the firmware's JSON: typed builders, the default one, and reading one from a file."""

import json
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from coldcard_model.errors import PolicyError
from coldcard_model.policy.policy import SINGLE_SIGNER

MAX_POLICY_BYTES = 200_000  # the firmware's limit


class WhitelistOptionsJson(TypedDict, total=False):
    mode: Literal["BASIC", "ATTEST"]
    allow_zeroval_outs: bool


class RuleJson(TypedDict, total=False):
    max_amount: int
    per_period: int
    users: list[str]
    min_users: int
    local_conf: bool
    whitelist: list[str]
    whitelist_opts: WhitelistOptionsJson
    wallet: str
    min_pct_self_transfer: float
    patterns: list[Literal["EQ_NUM_INS_OUTS", "EQ_NUM_OWN_INS_OUTS", "EQ_OUT_AMOUNTS"]]


class _Settings(TypedDict, total=False):
    period: int
    msg_paths: list[str]
    share_xpubs: list[str]
    share_addrs: list[str]
    notes: str
    must_log: bool
    never_log: bool
    warnings_ok: bool
    priv_over_ux: bool
    boot_to_hsm: str
    set_sl: str
    allow_sl: int


class PolicyJson(_Settings, total=False):
    rules: list[RuleJson]


def rule(**conditions: Unpack[RuleJson]) -> RuleJson:
    return conditions


def policy(*rules: RuleJson, **settings: Unpack[_Settings]) -> PolicyJson:
    """With a storage locker, as CKBunker's set-up page would add."""
    return {
        "set_sl": "QnVuawABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f",
        "allow_sl": 13,
        **settings,
        "rules": [*rules],
    }


ALICE_SECRET = "JBSWY3DPEHPK3PXP"
TWO_TIER = policy(
    rule(users=["alice"], max_amount=100_000, per_period=500_000),
    rule(max_amount=10_000, per_period=50_000),
    period=1440,
    msg_paths=["m/84'/1'/0'/0/*"],
)


def read_policy_file(path: Path) -> dict[str, Any]:
    """Raises PolicyError, which names the file and the place."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        keys = [key for key, _ in pairs]
        if len(set(keys)) < len(keys):
            raise ValueError(
                f"the key {next(key for key in keys if keys.count(key) > 1)!r} appears twice"
            )
        return dict(pairs)

    try:
        with path.open("rb") as file:
            content = file.read(MAX_POLICY_BYTES + 1)
        if len(content) > MAX_POLICY_BYTES:
            raise PolicyError(
                f"{path}: larger than the {MAX_POLICY_BYTES:,} bytes that a Coldcard takes"
            )
        document = json.loads(content, object_pairs_hook=without_repeats)
    except OSError as error:
        raise PolicyError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise PolicyError(f"{path}: not a JSON policy: {error}") from None
    if not isinstance(document, dict):
        raise PolicyError(f"{path}: a policy is a JSON object")
    return document


def names_in(document: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The users and the multisig wallets that a policy names, however malformed the rest of it is."""

    def listed(value: object) -> list[Any]:
        return value if isinstance(value, list) else []

    def distinct(names: list[Any]) -> list[str]:
        return list(dict.fromkeys(name for name in names if isinstance(name, str)))

    rules = [each for each in listed(document.get("rules")) if isinstance(each, dict)]
    users = [name for each in rules for name in listed(each.get("users"))]
    return distinct(users), distinct(
        [each.get("wallet") for each in rules if each.get("wallet") != SINGLE_SIGNER]
    )
