"""The firmware's policy JSON as tables: each key's type and bounds, and how they must agree."""

from collections.abc import Collection, Sequence
from typing import Any

from embit import base58

from ..bitcoin import paths
from ..bitcoin.chain import LONGEST_BASE58_ADDRESS, script_of
from ..errors import DeviceError
from ..firmware import DEFAULT_FIRMWARE, Firmware
from ..firmware.micropython import read_json
from ..firmware.problems import PolicyProblem
from .fields import (
    Demand,
    Draft,
    Field,
    Row,
    flag,
    integer,
    list_of,
    percentage,
    read_object,
    text,
)
from .policy import PATTERNS, SINGLE_SIGNER, Policy, Rule, WhitelistOptions

MAX_SATS = 2_100_000_000_000_000
MAX_PERIOD_MINUTES = 3 * 24 * 60

_LONGEST_XPUB = 112


def load_policy(
    document: object,
    users: Collection[str],
    wallets: Sequence[str] = (),
    firmware: Firmware = DEFAULT_FIRMWARE,
) -> Policy:
    """Loads JSON as a device that knows these users and wallets would. Raises PolicyError."""
    values = read_object(document, _POLICY, Draft(firmware, users, wallets))
    return Policy(**values, firmware=firmware)


def after_reboot(policy: Policy) -> Policy:
    """The policy that runs once the device has saved this one and loaded it again."""
    users = {user for rule in policy.rules for user in rule.users}
    wallets = {rule.wallet for rule in policy.rules if rule.wallet}
    return load_policy(read_json(policy.saved_text()), users, list(wallets), policy.firmware)


def _rule(document: object, draft: Draft) -> Rule:
    known = draft.firmware.rule_keys
    table = [row for row in _RULE if not isinstance(row, Field) or row.key in known]
    values = read_object(document, table, draft)
    values["min_users"] = values["min_users"] or len(values["users"])
    return Rule(**values)


def _whitelist_options(document: object, draft: Draft) -> WhitelistOptions:
    values = read_object(document, _WHITELIST_OPTIONS, draft, strict=False)
    return WhitelistOptions(**values)


def _user(name: object, draft: Draft) -> str:
    if not (isinstance(name, str) and name in draft.users):
        raise draft.error(PolicyProblem.UNKNOWN_USER, value=str(name))
    return name


def _path(value: object, draft: Draft) -> str:
    if isinstance(value, str):
        if value.lower() == paths.ANY:
            return paths.ANY
        try:
            return paths.normalise(value, draft.firmware, wildcard=True)
        except DeviceError:
            pass
    raise draft.error(PolicyProblem.BAD_PATH, value=str(value))


def _path_or_wallets(value: object, draft: Draft) -> str:
    word = str(value).lower()
    if word in draft.firmware.dialect.multisig_words:
        return word
    return _path(value, draft)


def _address(value: object, draft: Draft) -> str:
    """Only the checksum is looked at: an address of another chain loads, and never matches."""
    tidies = draft.firmware.dialect.tidies_addresses
    if isinstance(value, str):
        if _is_base58(value, LONGEST_BASE58_ADDRESS if tidies else _LONGEST_XPUB):
            return value
        if script_of(value):
            return value.lower() if tidies else value
    error = draft.error(PolicyProblem.BAD_ADDRESS, value=str(value))
    if tidies:
        error.source_file = "utils.py"
    raise error


def _is_base58(value: str, longest: int) -> bool:
    if len(value) > longest:
        return False
    try:
        base58.decode_check(value)
    except ValueError:
        return False
    return True


def _settle_mode(draft: Draft) -> None:
    mode = (draft.values["mode"] or "BASIC").upper()
    if mode not in ("BASIC", "ATTEST"):
        raise draft.error(PolicyProblem.BAD_WHITELIST_MODE, value=mode)
    draft.values["mode"] = mode


def _require_known_wallet(draft: Draft) -> None:
    name = draft.values["wallet"]
    if name in (None, SINGLE_SIGNER):
        return
    enrolled = draft.wallets.count(name)
    if not enrolled or (enrolled > 1 and draft.firmware.needs_unique_wallet):
        raise draft.error(PolicyProblem.UNKNOWN_WALLET, value=name)


def _require_known_patterns(draft: Draft) -> None:
    for name in draft.values.get("patterns", ()):
        if name not in PATTERNS:
            raise draft.error(PolicyProblem.UNKNOWN_PATTERN, value=name)


def _budgets_have_period(policy: dict[str, Any]) -> bool:
    has_budget = any(rule.per_period is not None for rule in policy["rules"])
    return policy["period"] is not None or not has_budget


_WHITELIST_OPTIONS: tuple[Row, ...] = (
    text("mode", 0, 80),
    _settle_mode,
    flag("allow_zeroval_outs"),
)

_RULE: tuple[Row, ...] = (
    integer("per_period", 0, MAX_SATS),
    integer("max_amount", 0, MAX_SATS),
    list_of("users", _user),
    list_of("whitelist", _address),
    Field("whitelist_opts", _whitelist_options),
    integer("min_users", 1, lambda rule: len(rule.values["users"])),
    flag("local_conf"),
    text("wallet", 1, 20),
    percentage("min_pct_self_transfer"),
    list_of("patterns", lambda name, draft: str(name)),
    Demand(
        lambda rule: len(set(rule["users"])) == len(rule["users"]),
        PolicyProblem.REPEATED_USER,
    ),
    Demand(
        lambda rule: rule["whitelist"] or not rule.get("whitelist_opts"),
        PolicyProblem.OPTIONS_WITHOUT_WHITELIST,
    ),
    _require_known_wallet,
    _require_known_patterns,
)

_POLICY: tuple[Row, ...] = (
    flag("must_log"),
    flag("never_log"),
    Demand(
        lambda policy: not (policy["must_log"] and policy["never_log"]),
        PolicyProblem.LOG_CONFLICT,
    ),
    flag("priv_over_ux"),
    flag("warnings_ok"),
    list_of("msg_paths", _path),
    list_of("share_xpubs", _path),
    list_of("share_addrs", _path_or_wallets),
    text("notes", 1, 80),
    integer("period", 1, MAX_PERIOD_MINUTES),
    integer("allow_sl", 1, 100),
    text("set_sl", 16, 414),
    Demand(
        lambda policy: policy["allow_sl"] or not policy["set_sl"],
        PolicyProblem.LOCKER_UNREADABLE,
    ),
    text("boot_to_hsm", 1, 6),
    list_of("rules", _rule),
    Demand(_budgets_have_period, PolicyProblem.NO_PERIOD),
)
