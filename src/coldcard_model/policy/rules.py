"""To go once its callers judge a `Spend`."""

from collections.abc import Collection, Sequence
from typing import Any

from . import verdict
from .policy import Policy
from .spend import Spend
from .verdict import Verdict

__all__ = ["Verdict", "judge"]

OVER_CAP = "amount exceeded"
OVER_BUDGET = "would exceed period spending"
NEEDS_USERS = "need user(s) confirmation"
NEEDS_KEYPAD = "local operator didn't confirm"


def judge(
    policy: Policy,
    found: Any,
    users: Collection[str] = (),
    *,
    confirmed: bool = False,
    spent: Sequence[int] = (),
    firmware: Any = None,
) -> Verdict:
    from ..device.spending import spend_of

    spend = found if isinstance(found, Spend) else spend_of(found)
    return verdict.judge(policy, spend, users, confirmed=confirmed, spent=spent)
