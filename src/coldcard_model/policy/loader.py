"""Reading the firmware's policy JSON, with its checks, in its order and in its words."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from ..bitcoin import paths
from ..bitcoin.chain import script_of
from ..errors import DeviceError, PolicyError
from ..firmware import DEFAULT_FIRMWARE, Firmware
from ..firmware.micropython import table_order
from .policy import PATTERNS, SINGLE_SIGNER, Policy, Rule, WhitelistOptions

Item = TypeVar("Item")

MAX_SATS = 2_100_000_000_000_000


def load_policy(
    document: object,
    users: Collection[str],
    wallets: Sequence[str] = (),
    firmware: Firmware = DEFAULT_FIRMWARE,
) -> Policy:
    """Raises PolicyError. `users` and `wallets` are the names that the device knows."""
    form = _Form(document, "the policy")
    must_log, never_log = form.flag("must_log"), form.flag("never_log")
    _check(not (must_log and never_log), "log conflict")
    settings: dict[str, Any] = {
        "priv_over_ux": form.flag("priv_over_ux"),
        "warnings_ok": form.flag("warnings_ok"),
        "msg_paths": form.paths("msg_paths", "any"),
        "share_xpubs": form.paths("share_xpubs", "any"),
        "share_addrs": form.paths("share_addrs", "any", "p2sh"),
        "notes": form.text("notes", 1, 80),
        "period": form.integer("period", 1, 3 * 24 * 60),
        "allow_sl": form.integer("allow_sl", 1, 100),
        "set_sl": form.text("set_sl", 16, 414),
    }
    _check(settings["allow_sl"] or not settings["set_sl"], "need allow_sl>=1")
    boot_to_hsm = form.text("boot_to_hsm", 1, 6)
    rules = form.items("rules", lambda rule: _load_rule(_Form(rule, "a rule"), users, wallets))
    _check(
        settings["period"] or all(rule.per_period is None for rule in rules),
        "Needs period to be specified",
    )
    form.finish()
    return Policy(
        must_log=must_log, never_log=never_log, boot_to_hsm=boot_to_hsm, rules=rules, **settings
    )


def _load_rule(form: "_Form", known_users: Collection[str], wallets: Sequence[str]) -> Rule:
    def user(name: object) -> str:
        _check(isinstance(name, str) and name in known_users, f"Unknown user: {name}")
        return str(name)

    per_period, max_amount = (
        form.integer("per_period", 0, MAX_SATS),
        form.integer("max_amount", 0, MAX_SATS),
    )
    users, whitelist = form.items("users", user), form.items("whitelist", _address)
    options = _load_options(form.left.pop("whitelist_opts", None))
    min_users = form.integer("min_users", 1, len(users)) or len(users)
    local_conf, wallet = form.flag("local_conf"), form.text("wallet", 1, 20)
    share, patterns = form.percentage("min_pct_self_transfer"), form.items("patterns", str)
    _check(len(set(users)) == len(users), "dup users")
    _check(whitelist or not options, "whitelist options present with no whitelist")
    _check(
        wallet in (None, SINGLE_SIGNER) or wallets.count(wallet) == 1,
        f"unknown or ambiguous MS wallet: {wallet}",
    )
    for pattern in patterns:
        _check(pattern in PATTERNS, f"unknown pattern: {pattern}")
    form.finish()
    return Rule(
        per_period,
        max_amount,
        users,
        min_users,
        local_conf,
        whitelist,
        wallet,
        share,
        patterns,
        options,
    )


def _load_options(document: object) -> WhitelistOptions | None:
    if document is None:
        return None
    form = _Form(document, "whitelist_opts")
    mode = (form.text("mode", 0, 80) or "BASIC").upper()
    _check(mode in ("BASIC", "ATTEST"), f"invalid whitelist mode: {mode}")
    return WhitelistOptions(mode, form.flag("allow_zeroval_outs"))  # unknown keys pass here


def _address(text: object) -> str:
    script = script_of(text) if isinstance(text, str) else None
    if script is None:
        raise PolicyError(f"bad address value: {text}")
    return str(text) if script[0] in (0x76, 0xA9) else str(text).lower()


def _check(condition: object, complaint: str) -> None:
    if not condition:
        raise PolicyError(complaint)


class _Form:
    """A JSON object whose keys are taken one by one, so that those left over can be named."""

    def __init__(self, document: object, name: str) -> None:
        if not isinstance(document, dict):
            raise PolicyError(f"{name}: must be dict")
        self.left: dict[str, Any] = dict(document)

    def flag(self, key: str) -> bool:
        return bool(self.left.pop(key, False))  # so the string "false" is true

    def integer(self, key: str, low: int, high: int) -> int | None:
        if (value := self.left.pop(key, None)) is None:
            return None
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        _check(isinstance(value, int), f"{key}: must be integer")
        _check(low <= high, f"{key}: cannot be specified")
        _check(low <= value <= high, f"{key}: must be in range: [{low}..{high}]")
        return int(value)

    def percentage(self, key: str) -> float | None:
        if (value := self.left.pop(key, None)) is None:
            return None
        _check(isinstance(value, int | float), f"{key}: must be float")
        _check(0 <= value <= 100, f"{key}: must be in range: [0..100]")
        return float(value)

    def text(self, key: str, shortest: int, longest: int) -> str | None:
        if (value := self.left.pop(key, None)) is None:
            return None
        _check(isinstance(value, str), f"{key}: must be string")
        _check(shortest <= len(value) <= longest, f"{key}: length must be {shortest}..{longest}")
        return str(value).encode(errors="replace").decode()

    def items(self, key: str, read: Callable[[Any], Item]) -> tuple[Item, ...]:
        value = self.left.pop(key, None) or []
        _check(isinstance(value, list), f"need a list for: {key}")
        return tuple(map(read, value))

    def paths(self, key: str, *words: str) -> tuple[str, ...]:
        def read(text: object) -> str:
            try:
                if isinstance(text, str):
                    return (
                        text.lower()
                        if text.lower() in words
                        else paths.normalise(text, wildcard=True)
                    )
            except DeviceError:
                pass
            raise PolicyError(f"{key}: invalid path ({text})")

        return self.items(key, read)

    def finish(self) -> None:
        _check(
            not self.left,
            "Unknown item: " + ", ".join(table_order(table_order(map(str, self.left)))),
        )
