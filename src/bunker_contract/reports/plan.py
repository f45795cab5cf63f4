"""What a run would send and cost, for `--dry-run`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from ..engine.check import Check
from ..text import printable
from .console import ID_WIDTH

_COST_WIDTH = 28


def text_plan(checks: Sequence[Check]) -> str:
    """A line for each check, and the total."""
    always = Counter[str]()
    if_hidden = Counter[str]()
    for check in checks:
        total = if_hidden if check.only_if_hidden else always
        total.update(asdict(check.cost))
    summary = f"Cost on a healthy device: {_worded(always)}"
    if if_hidden.total():
        summary += f"; if the policy is hidden, also {_worded(if_hidden)}"
    return "\n".join([*map(_line, checks), f"{summary}. Nothing was sent."])


def _line(check: Check) -> str:
    notes = []
    if check.probe:
        notes.append(str(check.probe))
    if check.only_if_hidden:
        notes.append("only if the policy is hidden")
    if check.obstacle:
        notes.append(f"HELD BACK: {check.obstacle}")
    cost = _worded(asdict(check.cost))
    return f"  {check.id:{ID_WIDTH}} {cost:{_COST_WIDTH}} {printable('; '.join(notes))}".rstrip()


def _worded(cost: Mapping[str, int]) -> str:
    parts = []
    for name in "approvals", "refusals", "sats":
        if cost.get(name) == 1:
            parts.append(f"1 {name.removesuffix('s')}")
        elif cost.get(name):
            parts.append(f"{cost[name]:,} {name}")
    return ", ".join(parts) or "free"
