"""What a run would send and cost, for `--dry-run`."""

from collections import Counter

from ..engine.check import Check, Stage
from ..text import printable
from .console import ID_WIDTH


def text_plan(checks: list[Check]) -> str:
    lines, paid, totals = [], set(), {False: Counter[str](), True: Counter[str]()}
    for check in checks:
        cost = {name: amount for name, amount in vars(check.cost).items() if amount}
        notes = [str(check.probe)] if check.probe else []
        if check.probe and check.stage is not Stage.CODES:
            cost = {} if check.probe in paid else cost
            paid.add(check.probe)
        totals[check.only_if_hidden].update(cost)
        notes += ["only if the policy is hidden"] if check.only_if_hidden else []
        lines.append(
            f"  {check.id:{ID_WIDTH}} {_cost(cost):28} {printable('; '.join(notes))}".rstrip()
        )
    hidden = f"; if the policy is hidden, also {_cost(totals[True])}" if totals[True] else ""
    return "\n".join(
        [*lines, f"Cost on a healthy device: {_cost(totals[False])}{hidden}. Nothing was sent."]
    )


def _cost(cost: dict[str, int]) -> str:
    return (
        ", ".join(
            f"{amount:,} {name[:-1] if amount == 1 else name}" for name, amount in cost.items()
        )
        or "free"
    )
