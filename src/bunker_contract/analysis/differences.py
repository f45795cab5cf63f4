"""How a running policy differs from the expected one, by rule and by setting."""

from dataclasses import fields, replace
from difflib import SequenceMatcher

from coldcard_model.firmware.micropython import fixed
from coldcard_model.policy.policy import Policy, Rule, WhitelistOptions
from coldcard_model.policy.summary import describe_rule

from .summary_reader import in_sats

_LOCKER = ("set_sl", "allow_sl")  # CKBunker and a reboot change these by themselves


def differences(expected: Policy, running: Policy) -> list[str]:
    wanted, seen = (
        replace(each, boot_to_hsm=each.boot_to_hsm and "on") for each in (expected, running)
    )
    settings = [each.name for each in fields(Policy) if each.name not in ("rules", *_LOCKER)]
    return _rules([*map(_as_shown, expected.rules)], [*map(_as_shown, running.rules)]) + _changes(
        wanted, seen, settings
    )


def _as_shown(rule: Rule) -> Rule:
    """Without what a summary cannot tell apart."""
    share = rule.min_pct_self_transfer
    options = None if rule.whitelist_opts == WhitelistOptions() else rule.whitelist_opts
    return replace(
        rule, min_pct_self_transfer=float(fixed(share or 0, 2)) or None, whitelist_opts=options
    )


def _rules(wanted: list[Rule], seen: list[Rule]) -> list[str]:
    if wanted != seen and sorted(map(repr, wanted)) == sorted(map(repr, seen)):
        moved = [
            (number, seen.index(rule) + 1)
            for number, rule in enumerate(wanted, 1)
            if seen[number - 1] != rule
        ]
        return [
            f"rule #{number} is out of order: it runs as rule #{place}" for number, place in moved
        ]
    lines = []
    for kind, start, end, seen_start, seen_end in SequenceMatcher(
        None, wanted, seen, autojunk=False
    ).get_opcodes():
        paired = min(end - start, seen_end - seen_start)
        for offset in range(paired if kind == "replace" else 0):
            changes = _changes(
                wanted[start + offset],
                seen[seen_start + offset],
                [each.name for each in fields(Rule)],
            )
            lines += [f"rule #{start + offset + 1} {change}" for change in changes]
        lines += [
            f"rule #{index + 1} is missing: {_text(wanted[index])}"
            for index in range(start + paired, end)
        ]
        extra = range(seen_start + paired, seen_end)
        lines += [
            f"rule #{index + 1} on the device is not expected: {_text(seen[index])}"
            for index in extra
        ]
    return lines


def _changes(wanted: object, seen: object, names: list[str]) -> list[str]:
    lines = []
    for name in names:
        before, after = getattr(wanted, name), getattr(seen, name)
        if name == "whitelist" and before and after and set(before) != set(after):
            lines += [
                f"whitelist: {address} was added" for address in after if address not in before
            ]
            lines += [
                f"whitelist: {address} was removed" for address in before if address not in after
            ]
        elif before != after:
            lines.append(f"{name}: expected {_value(before)}, running {_value(after)}")
    return lines


def _value(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(value) or "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:,}" if isinstance(value, int) else "none" if value is None else str(value)


def _text(rule: Rule) -> str:
    return in_sats(describe_rule(rule, "BTC"))
