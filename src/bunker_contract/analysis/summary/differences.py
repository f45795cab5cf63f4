"""How a running policy differs from the expected one, by rule and by setting."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from difflib import SequenceMatcher

from coldcard_model import Policy, Rule, WhitelistOptions, describe_rule

from .reader import SHARE_SHOWN_AS_ZERO, in_sats

# CKBunker and a reboot change the locker's settings by themselves.
_NOT_COMPARED = ("rules", "firmware", "set_sl", "allow_sl")
_SETTINGS = [each.name for each in fields(Policy) if each.name not in _NOT_COMPARED]
_CONDITIONS = [each.name for each in fields(Rule)]


def differences(expected: Policy, running: Policy) -> list[str]:
    """One line for each difference that a summary can show.

    Old firmware keeps the case of a bech32 address, and then never matches it. So load the
    expected policy with the running one's firmware.
    """
    running_rules = _as_shown(running, running.firmware.hardware)
    # A half is rounded up or down by the width of floats, which a status may not tell.
    by_width = [
        list(_rule_differences(_as_shown(expected, hardware), running_rules))
        for hardware in (False, True)
    ]
    settings = _changes(_without_code(expected), _without_code(running), _SETTINGS)
    return [*min(by_width, key=len), *settings]


def _without_code(policy: Policy) -> Policy:
    return replace(policy, boot_to_hsm=policy.boot_to_hsm and "on")


def _as_shown(policy: Policy, hardware: bool) -> list[Rule]:
    """The rules without what a summary cannot tell apart."""
    floats = replace(policy.firmware, hardware=hardware).floats
    rules = []
    for rule in policy.rules:
        if rule.whitelist_opts == WhitelistOptions():
            rule = replace(rule, whitelist_opts=None)
        share = None
        if rule.min_pct_self_transfer:
            as_written = f"{rule.min_pct_self_transfer:.7g}"
            share = float(floats.fixed(floats.parse(as_written), 2)) or SHARE_SHOWN_AS_ZERO
        rules.append(replace(rule, min_pct_self_transfer=share))
    return rules


def _rule_differences(expected: list[Rule], running: list[Rule]) -> Iterator[str]:
    if Counter(expected) == Counter(running):
        for number, rule in enumerate(expected, 1):
            if running[number - 1] != rule:
                yield f"rule #{number} is out of order: it runs as rule #{running.index(rule) + 1}"
        return
    matcher = SequenceMatcher(None, expected, running, autojunk=False)
    for _, start, end, running_start, running_end in matcher.get_opcodes():
        wanted = range(start, end)
        found = range(running_start, running_end)
        for index, running_index in zip(wanted, found, strict=False):
            for change in _changes(expected[index], running[running_index], _CONDITIONS):
                yield f"rule #{index + 1} {change}"
        for index in wanted[len(found) :]:
            yield f"rule #{index + 1} is missing: {_describe(expected[index])}"
        for index in found[len(wanted) :]:
            yield f"rule #{index + 1} on the device is not expected: {_describe(running[index])}"


def _changes(expected: object, running: object, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        before = getattr(expected, name)
        after = getattr(running, name)
        if name == "whitelist" and before and after and set(before) != set(after):
            yield from (f"whitelist: {each} was added" for each in _only_in(after, before))
            yield from (f"whitelist: {each} was removed" for each in _only_in(before, after))
        elif before != after:
            yield f"{name}: expected {_show(before)}, running {_show(after)}"


def _only_in(addresses: tuple[str, ...], others: tuple[str, ...]) -> list[str]:
    known = set(others)
    return [address for address in addresses if address not in known]


def _show(value: object) -> str:
    match value:
        case None | ():
            return "none"
        case True:
            return "on"
        case False:
            return "off"
        case int():
            return f"{value:,}"
        case tuple():
            return ", ".join(value)
        case WhitelistOptions():
            return f"{value.mode} with allow_zeroval_outs {_show(value.allow_zeroval_outs)}"
    return str(value)


def _describe(rule: Rule) -> str:
    return in_sats(describe_rule(rule, "BTC"))
