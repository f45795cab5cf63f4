"""Policies in the firmware's JSON: typed builders, the default one, and reading one from a file."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from coldcard_model import SINGLE_SIGNER, PolicyError

MAX_POLICY_BYTES = 200_000  # the firmware's limit


class WhitelistOptionsJson(TypedDict, total=False):
    """A rule's `whitelist_opts`."""

    mode: Literal["BASIC", "ATTEST"]
    allow_zeroval_outs: bool


class RuleJson(TypedDict, total=False):
    """One rule. Amounts are in sats."""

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
    """A whole policy. The period is in minutes."""

    rules: list[RuleJson]


def rule(**conditions: Unpack[RuleJson]) -> RuleJson:
    """A rule whose keys a type checker knows."""
    return conditions


def policy(*rules: RuleJson, **settings: Unpack[_Settings]) -> PolicyJson:
    """A policy with a storage locker, as CKBunker's set-up page would add."""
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
"""The default: small payments go unattended, and larger ones need alice."""


def read_policy_file(path: Path) -> dict[str, Any]:
    """A policy's JSON, not yet checked. Raises PolicyError, which names the file and the place."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_POLICY_BYTES + 1)
        if len(content) > MAX_POLICY_BYTES:
            limit = f"the {MAX_POLICY_BYTES:,} bytes that a Coldcard takes"
            raise PolicyError(f"{path}: larger than {limit}")
        document = json.loads(content, object_pairs_hook=_without_repeats)
    except OSError as error:
        raise PolicyError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise PolicyError(f"{path}: not a JSON policy: {error}") from None
    if not isinstance(document, dict):
        raise PolicyError(f"{path}: a policy is a JSON object")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The device would take the last value, and a reader of the file may see only the first."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} appears twice")
    return dict(pairs)


def names_in(document: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The users and the multisig wallets that a policy names, however malformed the rest is."""
    rules = [each for each in _listed(document.get("rules")) if isinstance(each, dict)]
    users = [name for each in rules for name in _listed(each.get("users"))]
    wallets = [each.get("wallet") for each in rules if each.get("wallet") != SINGLE_SIGNER]
    return _distinct_names(users), _distinct_names(wallets)


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _distinct_names(values: list[Any]) -> list[str]:
    return list(dict.fromkeys(name for name in values if isinstance(name, str)))
