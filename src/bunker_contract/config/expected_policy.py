"""The `policy` section of a config, as a document in the firmware's JSON."""

import re
from pathlib import Path
from typing import Any

from coldcard_model import paths
from fake_bunker import read_policy_file

from .config_file import PolicySection
from .deployment import PolicySource
from .errors import ConfigError

# CKBunker's form always sends these, and its saved copy always lacks the others.
_IN_A_SAVED_COPY = {
    "msg_paths",
    "share_xpubs",
    "share_addrs",
    "period",
    "must_log",
    "priv_over_ux",
    "rules",
}
_NEVER_IN_A_SAVED_COPY = {"boot_to_hsm", "allow_sl", "set_sl"}


def read_document(
    section: PolicySection, folder: Path, message_path: str | None
) -> tuple[dict[str, Any], PolicySource]:
    """Raises ValueError or PolicyError."""
    has_tier = bool(section.user_authorised or section.auto_approve)
    has_period = section.period_minutes is not None
    if section.file and not has_tier and not has_period:
        document = read_policy_file(folder / section.file)
        keys = document.keys()
        if keys >= _IN_A_SAVED_COPY and keys.isdisjoint(_NEVER_IN_A_SAVED_COPY):
            return document, PolicySource.SAVED_COPY
        return document, PolicySource.FILE
    if not section.file and has_tier and has_period:
        return _two_tiers(section, message_path), PolicySource.SHORTHAND
    raise ValueError(
        "give either `file`, or `period_minutes` with `user_authorised` and `auto_approve`"
    )


def read_pins(section: PolicySection) -> tuple[str, ...]:
    """The hashes under `policy.hash`, in the device's spelling. Raises ConfigError."""
    given = section.hash
    if isinstance(given, str):
        given = [given]
    pins = tuple("".join(each.split()).lower() for each in given)
    if not all(re.fullmatch("[0-9a-f]{64}", pin) for pin in pins):
        raise ConfigError("policy.hash: a policy's hash is 64 hexadecimal digits")
    return pins


def _two_tiers(section: PolicySection, message_path: str | None) -> dict[str, Any]:
    rules: list[dict[str, Any]] = []
    for tier in filter(None, (section.user_authorised, section.auto_approve)):
        rules.append({"max_amount": tier.per_txn_sats, "per_period": tier.per_period_sats})
    if section.user_authorised:
        rules[0]["users"] = [section.user_authorised.user]
    document: dict[str, Any] = {"period": section.period_minutes, "rules": rules}
    if message_path == "m":
        document["msg_paths"] = [message_path]
    elif message_path:
        # It stands for a policy that allows at most that path's siblings.
        document["msg_paths"] = [paths.starred(message_path)]
    return document
