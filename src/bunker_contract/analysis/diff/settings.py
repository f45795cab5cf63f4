"""What one policy allows and another does not, apart from payments."""

from collections.abc import Callable, Iterator
from itertools import count

from coldcard_model import Policy

from ..words import counted

_PATH_SETTINGS: dict[str, tuple[str, Callable[[Policy, str], bool]]] = {
    "msg_paths": ("signs messages with", Policy.signs_message),
    "share_xpubs": ("shares the xpub of", Policy.shares_xpub),
    "share_addrs": ("shares the address of", Policy.shares_address),
}
_KEYPAD_DIGITS = 6


def wider_settings(wider: Policy, narrower: Policy) -> Iterator[tuple[str, str]]:
    """Each setting in which `wider` allows more: its key, and what that policy does."""
    yield from _wider_paths(wider, narrower)
    if wider.shares_multisig_addresses > narrower.shares_multisig_addresses:
        yield "share_addrs", "shares the addresses of multisig wallets"
    if wider.never_log > narrower.never_log:
        yield "never_log", "signs without writing a log"
    elif wider.must_log < narrower.must_log:
        yield "must_log", "signs when there is no card to log to"
    if wider.priv_over_ux < narrower.priv_over_ux:
        yield "priv_over_ux", "shows its rules, users and spending in the status"
    if (wider.allow_sl or 0) > (narrower.allow_sl or 0):
        reads = counted(wider.allow_sl or 0, "time")
        yield "allow_sl", f"lets the storage locker be read {reads}"
    if narrower.boot_to_hsm and not wider.boot_to_hsm:
        yield "boot_to_hsm", "lets a reboot leave HSM mode, or refill the budgets"
    elif narrower.boot_to_hsm and can_leave_hsm_mode(wider) > can_leave_hsm_mode(narrower):
        yield "boot_to_hsm", "has a code that leaves HSM mode after a reboot"


def can_leave_hsm_mode(policy: Policy) -> bool:
    """Whether a reboot offers a way out. The keypad takes only a code of six digits."""
    code = policy.boot_to_hsm
    return code is None or (len(code) == _KEYPAD_DIGITS and code.isascii() and code.isdigit())


def _wider_paths(wider: Policy, narrower: Policy) -> Iterator[tuple[str, str]]:
    for key, (deed, allows) in _PATH_SETTINGS.items():
        for pattern in dict.fromkeys(getattr(wider, key)):
            path = _unnamed_path(pattern, getattr(narrower, key))
            if path is None or allows(narrower, path):
                continue
            if path == pattern:
                yield key, f"{deed} {path}"
            elif pattern == "any":
                yield key, f"{deed} any path, such as {path}"
            else:
                yield key, f"{deed} {pattern}, such as {path}"


def _unnamed_path(pattern: str, others: tuple[str, ...]) -> str | None:
    """The path of a pattern that other patterns allow only if they allow all of its paths."""
    if pattern == "any":
        paths = (f"m/{index}h/0" for index in count())
        return next(path for path in paths if not {path, path[:-1] + "*"} & {*others})
    if not pattern.startswith("m/") and pattern != "m":
        return None
    if "*" not in pattern:
        return pattern
    paths = (pattern.replace("*", str(index)) for index in count())
    return next(path for path in paths if path not in others)
