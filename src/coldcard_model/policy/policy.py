"""An HSM policy as a value, with the form that the firmware saves and the hash that it reports."""

import json
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import Any

from ..bitcoin import paths
from ..firmware import DEFAULT_FIRMWARE, Firmware
from ..firmware.micropython import Written, write_json

Json = dict[str, Any]

PATTERNS = {
    "EQ_NUM_INS_OUTS": "the number of inputs and outputs must be equal",
    "EQ_NUM_OWN_INS_OUTS": "the number of OWN inputs and outputs must be equal",
    "EQ_OUT_AMOUNTS": "all outputs must have equal amounts",
}
"""The shapes of transaction that a rule can ask for, and what a summary says of each."""

SINGLE_SIGNER = "1"
"""What a rule's `wallet` calls the wallet that is not multisig."""

PATH_LISTS = ("msg_paths", "share_xpubs", "share_addrs")

# What is saved, in the order in which it is hashed.
_SAVED_SETTINGS = (
    "must_log",
    "never_log",
    *PATH_LISTS,
    "notes",
    "period",
    "allow_sl",
    "warnings_ok",
    "boot_to_hsm",
    "priv_over_ux",
)
_SAVED_CONDITIONS = (
    "per_period",
    "max_amount",
    "users",
    "min_users",
    "local_conf",
    "whitelist",
    "wallet",
    "min_pct_self_transfer",
    "patterns",
)
_CAPS = ("per_period", "max_amount")


@dataclass(frozen=True)
class WhitelistOptions:
    """A rule's `whitelist_opts`."""

    mode: str = "BASIC"
    allow_zeroval_outs: bool = False


@dataclass(frozen=True)
class Rule:
    """One way in which a payment can be signed. The fields are the firmware's JSON keys."""

    per_period: int | None = None
    max_amount: int | None = None
    users: tuple[str, ...] = ()
    min_users: int = 0
    local_conf: bool = False
    whitelist: tuple[str, ...] = ()
    wallet: str | None = None
    min_pct_self_transfer: float | None = None
    patterns: tuple[str, ...] = ()
    whitelist_opts: WhitelistOptions | None = None

    @property
    def attested(self) -> bool:
        """Whether the whitelist holds those who may vouch for an output, and not payees."""
        return self.whitelist_opts is not None and self.whitelist_opts.mode == "ATTEST"

    @property
    def ignores_zero_outputs(self) -> bool:
        """Whether outputs of 0 sats are exempt from the whitelist."""
        return self.whitelist_opts is not None and self.whitelist_opts.allow_zeroval_outs

    @cached_property
    def listed(self) -> frozenset[str]:
        """The whitelist, for look-up."""
        return frozenset(self.whitelist)


@dataclass(frozen=True)
class Policy:
    """A policy as one firmware has loaded it. Paths are in the model's spelling, with `h`."""

    must_log: bool = False
    never_log: bool = False
    msg_paths: tuple[str, ...] = ()
    share_xpubs: tuple[str, ...] = ()
    share_addrs: tuple[str, ...] = ()
    notes: str | None = None
    period: int | None = None
    allow_sl: int | None = None
    warnings_ok: bool = False
    boot_to_hsm: str | None = field(default=None, repr=False)
    priv_over_ux: bool = False
    rules: tuple[Rule, ...] = ()
    set_sl: str | None = field(default=None, repr=False)
    firmware: Firmware = field(default=DEFAULT_FIRMWARE, repr=False, compare=False)

    def signs_message(self, path: str) -> bool:
        """Whether a message is signed with the key at a normalised path."""
        return paths.allowed(path, self.msg_paths)

    def shares_xpub(self, path: str) -> bool:
        """Whether the xpub at a normalised path is given out. The master's always is."""
        return path == "m" or paths.allowed(path, self.share_xpubs)

    def shares_address(self, path: str) -> bool:
        """Whether the address at a normalised path is given out."""
        return paths.allowed(path, self.share_addrs)

    @property
    def shares_multisig_addresses(self) -> bool:
        """Whether the addresses of enrolled wallets are given out."""
        return self.firmware.multisig_share_word in self.share_addrs

    def saved_text(self) -> str:
        """The file that the next boot loads: no locker secret and, but on the Mk3, no cap of 0."""
        return write_json(_saved_policy(self), self.firmware.floats)

    def saved(self) -> Json:
        """`saved_text()` as JSON."""
        saved: Json = json.loads(self.saved_text())
        return saved

    @cached_property
    def hash(self) -> str | None:
        """The `policy_hash` of the status, or None on a firmware that has none."""
        return _hash(self)


def _hash(policy: Policy) -> str | None:
    if not policy.firmware.has_policy_hash:
        return None
    hashed = _saved_policy(policy)
    if policy.set_sl:
        hashed["sl_hash"] = sha256(policy.set_sl.encode() + b"pepper").hexdigest()
    return sha256(write_json(hashed, policy.firmware.floats).encode()).hexdigest()


def _saved_policy(policy: Policy) -> Json:
    saved = _set_fields(policy, _SAVED_SETTINGS)
    for key in saved.keys() & PATH_LISTS:
        saved[key] = [_saved_path(each, policy.firmware) for each in saved[key]]
    saved["rules"] = _saved_rules(policy.rules, policy.firmware)
    return saved


@lru_cache(maxsize=4)  # to find a policy by its hash, one tries the same rules under many settings
def _saved_rules(rules: tuple[Rule, ...], firmware: Firmware) -> Written:
    return Written(write_json([_saved_rule(rule, firmware) for rule in rules], firmware.floats))


def _saved_path(pattern: str, firmware: Firmware) -> str:
    if pattern in firmware.dialect.multisig_words:
        return pattern
    return paths.respell(pattern, firmware)


def _saved_rule(rule: Rule, firmware: Firmware) -> Json:
    saved = _set_fields(rule, _SAVED_CONDITIONS)
    if firmware.dialect.saves_zeros:
        saved |= {cap: 0 for cap in _CAPS if getattr(rule, cap) == 0}
    if rule.whitelist_opts:
        saved["whitelist_opts"] = _set_fields(rule.whitelist_opts, ("mode", "allow_zeroval_outs"))
    return saved


def _set_fields(value: object, keys: tuple[str, ...]) -> Json:
    """Those that are not empty, false or zero."""
    return {key: item for key in keys if (item := getattr(value, key))}
