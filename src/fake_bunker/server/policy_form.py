"""Between the set-up page's form, where amounts are BTC and lists are text, and the firmware's JSON."""

import json
import re
from decimal import Decimal, DecimalException
from typing import Any

from .errors import Complaint, require

_PATH_LISTS = ("msg_paths", "share_xpubs", "share_addrs")
_RULE_LISTS = ("whitelist", "users")
_AMOUNTS = ("per_period", "max_amount")
_SATS = Decimal("1E8")
_UNTYPEABLE_CODE = "xyzzy"


def from_form(text: str) -> dict[str, Any]:
    policy: dict[str, Any] = json.loads(text)
    for key in _PATH_LISTS:
        policy[key] = _split(policy.get(key))
    policy["period"] = int(policy["period"]) if attribute(policy, "period") else None
    for number, rule in enumerate(attribute(policy, "rules"), 1):
        for key in _RULE_LISTS:
            rule[key] = _split(rule[key])
        for key in _AMOUNTS:
            rule[key] = _sats(rule[key], f"Rule #{number} field {key}") if rule.get(key) else None
        if not rule["users"]:
            del rule["min_users"]
        else:
            rule["min_users"] = (
                len(rule["users"])
                if attribute(rule, "min_users") == "all"
                else int(rule["min_users"])
            )
    if policy.pop("ewaste_enable", False):
        policy["boot_to_hsm"] = _UNTYPEABLE_CODE
    else:
        code = policy["boot_to_hsm"] = policy.get("boot_to_hsm") or None
        require(not code or _typeable(code), "Boot to HSM code must be 6 numeric digits.")
    return policy


def to_form(policy: Any) -> Any:
    for key in _PATH_LISTS:
        policy[key] = ",".join(policy.get(key) or ())
    for rule in attribute(policy, "rules"):
        for key in _RULE_LISTS:
            rule[key] = ",".join(rule.get(key) or ())
        for key in _AMOUNTS:
            rule[key] = None if rule[key] is None else str(Decimal(str(rule[key])) / _SATS)
        rule["min_users"] = str(rule.get("min_users", "all"))
    policy["ewaste_enable"] = bool(policy.get("boot_to_hsm")) and not _typeable(
        policy["boot_to_hsm"]
    )
    return policy


def without_secrets(policy: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in policy.items()
        if key not in ("set_sl", "allow_sl", "boot_to_hsm")
    }


def attribute(document: Any, name: str) -> Any:
    """CKBunker reads JSON objects as attributes, and its errors say so."""
    require(
        isinstance(document, dict), f"'{type(document).__name__}' object has no attribute '{name}'"
    )
    require(name in document, f"No such attribute: {name}")
    return document[name]


def _split(text: str | None) -> list[str] | None:
    return None if text is None else re.findall("[^ ,\n]+", text)


def _sats(coins: object, place: str) -> int:
    try:
        amount = Decimal(str(coins))
        if amount.adjusted() < 100:  # or the conversion could take minutes
            return int(amount * _SATS)
    except DecimalException:
        pass
    raise Complaint(f"{place} is invalid: {coins}")


def _typeable(code: str) -> bool:
    return len(code) == 6 and code.isdigit()
