"""Turning the device's summary text back into a policy. It holds everything but the secrets.

The reader takes the words of every release. It then has the model describe the policy that it
read, and trusts the reading only if some firmware gives the very same text. So nothing in a
summary can be overlooked, and the firmwares that give that text are those that fit.
"""

import re
from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from typing import Any

from coldcard_model import ANY_PATH, PATTERNS, SINGLE_SIGNER, Firmware, Policy, summarise

from .fitting import EVERY_FIRMWARE, loaded_by_each, release_names

UNKNOWN_BOOT_CODE = "000000"
UNKNOWN_LOCKER = "(not shown by the device)"
SHARE_SHOWN_AS_ZERO = 0.001
"""Stands for a `min_pct_self_transfer` that is set, and too small for two decimal places."""

_START_OF_BODY = "\nTransactions:\n"

# The device shows amounts in the unit that its owner chose.
_AMOUNT = re.compile(
    r"(?P<number>\d{1,20}(?:\.\d{1,8})?) (?P<unit>m?(?:BTC|XTN|XRT)|bits|sats)"
    r"(?= per (?:period|txn))"
)
_SATS_IN_UNIT = {
    "sats": 1,
    "bits": 100,
    **dict.fromkeys(("mBTC", "mXTN", "mXRT"), 100_000),
    **dict.fromkeys(("BTC", "XTN", "XRT"), 100_000_000),
}

_RULE = re.compile(
    r"- Rule #\d+: (?:Any amount|Up to "
    r"(?:(?P<per_period>\d+) sats per period(?:, and up to )?)?"
    r"(?:(?P<max_amount>\d+) sats per txn)?)"
    r"(?P<single_signer> \([a-z ]+\))?"
    r'(?: from [a-z]+ wallet "(?P<wallet>.{1,20})")?'
    r"(?: will be approved| may be authorized by "
    r"(?P<quorum>user|all users|any one user|at least (?P<at_least>\d{1,2}) users): (?P<users>.+?))"
    r"(?: (?:provided it goes to|(?P<attest>if outputs attested by one of)): "
    r"(?P<whitelist>\w+(?:, \w+)*))?"
    r"(?P<zero_outputs> while allowing outputs with zero value)?"
    r"(?P<local_conf> if local user confirms)?"
    r"(?: if self-transfer percentage is at least (?P<share>\d{1,3}\.\d\d))?"
    r"(?: with the following patterns: (?P<patterns>.+); )?"
)
_PATTERN_NAMES = {text: name for name, text in PATTERNS.items()}
_PATH_WORDS = {ANY_PATH: "any"} | {
    shown: word
    for firmware in EVERY_FIRMWARE
    for word, shown in firmware.dialect.multisig_words.items()
}


def _paths(listed: str) -> list[str]:
    return [_PATH_WORDS.get(each, each) for each in listed.split(" OR ")]


# A key, the line that shows it, and its value: a constant, or a function of the line's group.
_SETTINGS: tuple[tuple[str, str, Any], ...] = (
    ("must_log", r"- MicroSD card MUST receive log entries\.", True),
    ("never_log", r"- No logging\.", True),
    ("warnings_ok", r"- PSBT warnings will be ignored\.", True),
    ("priv_over_ux", r"- Status responses optimized for privacy\.", True),
    ("period", r" (\d{1,4}) minutes", int),
    ("msg_paths", r"- Allowed if path matches: (.+)", _paths),
    ("share_xpubs", r"- XPUB values will be shared, if path matches: m OR (.+)\.", _paths),
    ("share_addrs", r"- Address [a-z ]+ will be shared, if path matches: (.+)\.", _paths),
    ("allow_sl", r"- Storage Locker can be read only once\.", 1),
    ("allow_sl", r"- Storage Locker .* (\d{1,3}) times\.", int),
    ("set_sl", r"- Storage Locker will be updated.*", UNKNOWN_LOCKER),
    ("boot_to_hsm", r"- Boot to HSM enabled\.", UNKNOWN_BOOT_CODE),
)


@dataclass(frozen=True)
class Reading:
    """What a status shows of the running policy, and of the firmware."""

    summary: str = field(repr=False)
    """With every cap in sats."""
    _document: dict[str, Any] = field(repr=False, compare=False)
    policy: Policy
    """As the first firmware that gives this summary holds it."""
    firmwares: tuple[Firmware, ...]
    """Those of `EVERY_FIRMWARE` that fit; none if the words and the hash contradict each other."""

    @property
    def document(self) -> dict[str, Any]:
        """The policy in the firmware's JSON, with stand-ins for the secrets."""
        return deepcopy(self._document)

    @property
    def releases(self) -> list[str]:
        """For people: the releases that fit."""
        return release_names(self.firmwares)


@lru_cache(maxsize=16)  # a device shows one summary until it is rebooted
def read_status(
    summary: str, policy_hash: str | None, users: tuple[str, ...] | None = None
) -> Reading | None:
    """Reads these fields of a status. None if no firmware gives this text.

    `users` tells a name that holds ", " or " OR " from two names.
    """
    summary = in_sats(summary)
    document = _parse(summary, users or ())
    worded_so = [each for each in loaded_by_each(document) if _gives(each, summary)]
    if not worded_so:
        return None
    fitting = [each for each in worded_so if each.firmware.has_policy_hash == bool(policy_hash)]
    # The hash covers secrets that a summary leaves out, so only a match tells anything.
    fitting = [each for each in fitting if each.hash == policy_hash] or fitting
    policy = (fitting or worded_so)[0]
    return Reading(summary, document, policy, tuple(each.firmware for each in fitting))


def in_sats(summary: str) -> str:
    """The same text with every cap in sats. The owner's notes stay as they are."""
    notes, marker, body = summary.rpartition(_START_OF_BODY)
    return notes + marker + _AMOUNT.sub(_amount_in_sats, body)


def _amount_in_sats(found: re.Match[str]) -> str:
    sats = Decimal(found["number"]) * _SATS_IN_UNIT[found["unit"]]
    return f"{int(sats)} sats"


def _gives(policy: Policy, summary: str) -> bool:
    """Whether the policy's firmware would show this text, which is in sats."""
    usual_kind, *other_kinds = policy.firmware.dialect.wallet_kinds
    expected = in_sats(summarise(policy, "BTC"))
    for kind in other_kinds:  # which one a wallet is, is not in the policy
        summary = summary.replace(f' from {kind} wallet "', f' from {usual_kind} wallet "')
        expected = expected.replace(f' from {kind} wallet "', f' from {usual_kind} wallet "')
    return summary == expected


def _parse(summary: str, users: Collection[str]) -> dict[str, Any]:
    notes, _, body = summary.rpartition(_START_OF_BODY)
    document: dict[str, Any] = {}
    if notes:
        document["notes"] = notes.removeprefix("=-=\n").removesuffix("\n=-=\n")
    for key, line, value in _SETTINGS:
        if found := re.search(f"^{line}$", body, re.MULTILINE):
            document[key] = value(found[1]) if callable(value) else value
    rules = filter(None, map(_RULE.fullmatch, body.split("\n")))
    document["rules"] = [_rule(found, users) for found in rules]
    return document


def _rule(found: re.Match[str], users: Collection[str]) -> dict[str, Any]:
    rule: dict[str, Any] = {}
    for cap in ("per_period", "max_amount"):
        if found[cap]:
            rule[cap] = int(found[cap])
    if found["single_signer"]:
        rule["wallet"] = SINGLE_SIGNER
    if found["wallet"]:
        rule["wallet"] = found["wallet"]
    if found["quorum"]:
        rule["users"], rule["min_users"] = _approvers(found, users)
    if found["whitelist"]:
        rule["whitelist"] = found["whitelist"].split(", ")
    if found["attest"] or found["zero_outputs"]:
        rule["whitelist_opts"] = {
            "mode": "ATTEST" if found["attest"] else "BASIC",
            "allow_zeroval_outs": bool(found["zero_outputs"]),
        }
    if found["local_conf"]:
        rule["local_conf"] = True
    if found["share"]:
        rule["min_pct_self_transfer"] = float(found["share"]) or SHARE_SHOWN_AS_ZERO
    if found["patterns"]:
        shapes = found["patterns"].split("; ")
        rule["patterns"] = [_PATTERN_NAMES.get(shape, shape) for shape in shapes]
    return rule


def _approvers(found: re.Match[str], known: Collection[str]) -> tuple[list[str], int]:
    """The users, and how many of them it takes."""
    if found["quorum"] == "user":
        return [found["users"]], 1
    any_one = found["quorum"] == "any one user"
    separator = " OR " if any_one else ", "
    users = _names(found["users"], separator, set(known)) or found["users"].split(separator)
    if any_one:
        return users, 1
    return users, int(found["at_least"] or len(users))


def _names(listing: str, separator: str, known: set[str]) -> list[str]:
    """A listing as known names, each at most once. Empty if it cannot be read so.

    Long names come first. If there are two readings, fewer users is the one to raise an alarm on.
    """
    for name in sorted(known, key=len, reverse=True):
        if listing == name:
            return [name]
        if listing.startswith(name + separator):
            rest = listing.removeprefix(name + separator)
            if others := _names(rest, separator, known - {name}):
                return [name, *others]
    return []
