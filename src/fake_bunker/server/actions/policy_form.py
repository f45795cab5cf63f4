"""Between the set-up page's form, where amounts are BTC and lists are text, and firmware JSON.

Each field that differs between the two is a row of a table. All other keys pass as they are.
"""

import json
import re
from collections.abc import Callable
from decimal import Decimal, DecimalException
from operator import getitem
from typing import Any, NamedTuple

from ..errors import ActionError, attribute, require

Json = dict[str, Any]
Lookup = Callable[[Any, str], Any]
"""How a field is fetched, which decides what its absence means."""

_SATS_PER_COIN = Decimal("1E8")
_LARGEST_EXPONENT = 100  # or the conversion could take minutes
_EVERY_USER = "all"
_UNTYPEABLE_CODE = "xyzzy"
_SECRET_KEYS = ("set_sl", "allow_sl", "boot_to_hsm")
_LEFT_OUT = object()


class _Field(NamedTuple):
    key: str
    lookup: Lookup
    convert: Callable[[Any, Json], Any]
    """Takes the value, and the object around it with the rows above converted."""


class _BadAmount(Exception):
    """The table's loop knows which field it was."""


def from_form(text: str) -> Json:
    """The policy that a filled-in form stands for."""
    return _converted(json.loads(text), _FORM_TO_POLICY)


def to_form(policy: Any) -> Json:
    """The form, filled in from a policy."""
    return _converted(policy, _POLICY_TO_FORM)


def without_secrets(policy: Json) -> Json:
    """The copy of a policy that an operator may keep."""
    return {key: value for key, value in policy.items() if key not in _SECRET_KEYS}


def _converted(document: Json, table: list[_Field], place: str = "") -> Json:
    for key, lookup, convert in table:
        value = lookup(document, key)
        try:
            document[key] = convert(value, document)
        except _BadAmount:
            raise ActionError(f"{place} field {key} is invalid: {value}") from None
        if document[key] is _LEFT_OUT:
            del document[key]
    return document


def _each_rule(table: list[_Field]) -> Callable[[Any, Json], list[Json]]:
    def convert(rules: Any, policy: Json) -> list[Json]:
        return [_converted(rule, table, f"Rule #{number}") for number, rule in enumerate(rules, 1)]

    return convert


def _optional(document: Any, key: str) -> Any:
    return document.get(key)


# From the form


def _words(text: Any, document: Json) -> list[str] | None:
    if text is None:
        return None
    return re.findall("[^ ,\n]+", text)


def _minutes(text: Any, form: Json) -> int | None:
    return int(text) if text else None


def _sats(coins: Any, rule: Json) -> int | None:
    if not coins:
        return None
    try:
        amount = Decimal(str(coins))
        if amount.adjusted() < _LARGEST_EXPONENT:
            return int(amount * _SATS_PER_COIN)
    except DecimalException:
        pass
    raise _BadAmount


def _quorum(choice: Any, rule: Json) -> object:
    if not rule["users"]:
        return _LEFT_OUT
    if choice == _EVERY_USER:
        return len(rule["users"])
    return int(choice)


def _boot_code(code: Any, form: Json) -> object:
    if form.get("ewaste_enable"):
        return _UNTYPEABLE_CODE
    require(not code or _typeable(code), "Boot to HSM code must be 6 numeric digits.")
    return code or None


def _typeable(code: str) -> bool:
    return len(code) == 6 and code.isdigit()


_FORM_TO_RULE = [
    _Field("whitelist", getitem, _words),
    _Field("users", getitem, _words),
    _Field("per_period", _optional, _sats),
    _Field("max_amount", _optional, _sats),
    _Field("min_users", attribute, _quorum),
]
_FORM_TO_POLICY = [
    _Field("msg_paths", _optional, _words),
    _Field("share_xpubs", _optional, _words),
    _Field("share_addrs", _optional, _words),
    _Field("period", attribute, _minutes),
    _Field("rules", attribute, _each_rule(_FORM_TO_RULE)),
    _Field("boot_to_hsm", _optional, _boot_code),
    _Field("ewaste_enable", _optional, lambda ticked, form: _LEFT_OUT),
]


# To the form


def _joined(words: Any, document: Json) -> str:
    return ",".join(words or ())


def _coins(sats: Any, rule: Json) -> str | None:
    if sats is None:
        return None
    return str(Decimal(str(sats)) / _SATS_PER_COIN)


def _quorum_choice(number: Any, rule: Json) -> str:
    return str(rule.get("min_users", _EVERY_USER))


def _has_no_way_out(ticked: Any, policy: Json) -> bool:
    code = policy.get("boot_to_hsm")
    return bool(code and not _typeable(code))


_RULE_TO_FORM = [
    _Field("whitelist", _optional, _joined),
    _Field("users", _optional, _joined),
    _Field("per_period", getitem, _coins),
    _Field("max_amount", getitem, _coins),
    _Field("min_users", _optional, _quorum_choice),
]
_POLICY_TO_FORM = [
    _Field("msg_paths", _optional, _joined),
    _Field("share_xpubs", _optional, _joined),
    _Field("share_addrs", _optional, _joined),
    _Field("rules", attribute, _each_rule(_RULE_TO_FORM)),
    _Field("ewaste_enable", _optional, _has_no_way_out),
]
