"""Who asks for a signature: the users whose secrets they hold, and a person at the keypad."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from coldcard_model import Policy, Rule, Spend, objections

from ..words import listed


class Caller(NamedTuple):
    """Someone who can reach the bunker, with the approvals that they can get."""

    users: tuple[str, ...] = ()
    confirmed: bool = False
    """The person at the keypad types the right code."""

    def __str__(self) -> str:
        approvers = [*self.users]
        if self.confirmed:
            approvers.append("the keypad")
        return listed(approvers or ["no user"])

    def joined(self, other: "Caller") -> "Caller":
        """Someone who has what both have."""
        users = tuple(sorted({*self.users, *other.users}))
        return Caller(users, self.confirmed or other.confirmed)

    def includes(self, other: "Caller") -> bool:
        """Whether this caller has all that the other has."""
        return set(self.users) >= set(other.users) and self.confirmed >= other.confirmed


def users_of(policy: Policy) -> list[str]:
    """Every user that a rule names, in alphabetical order."""
    return sorted({name for rule in policy.rules for name in rule.users})


def approves(rule: Rule, caller: Caller) -> bool:
    """Whether the caller has the approvals that the rule asks for, whatever the payment."""
    present = tuple([name for name in rule.users if name in caller.users])
    return _approves(rule.users, rule.min_users, rule.local_conf, present, caller.confirmed)


@lru_cache(maxsize=4096)
def _approves(
    users: tuple[str, ...], needed: int, local_conf: bool, present: tuple[str, ...], confirmed: bool
) -> bool:
    rule = Rule(users=users, min_users=needed, local_conf=local_conf)
    return not any(objections(Policy(), rule, Spend((), ()), present, confirmed, 0))


def welcomes(rule: Rule, other: Rule) -> bool:
    """Whether whoever has the approvals for the other rule has those for this one."""
    return approves(rule, least_welcome_caller(other, rule))


def least_welcome_caller(rule: Rule, other: Rule) -> Caller:
    """Of those who satisfy a rule, the one who comes least close to satisfying the other."""
    outsiders_first = sorted(rule.users, key=lambda name: name in other.users)
    return Caller(tuple(sorted(outsiders_first[: rule.min_users])), rule.local_conf)


def smallest_callers(rule: Rule, among: Sequence[Rule]) -> Iterator[Caller]:
    """Each caller who just satisfies the rule, as far as the rules `among` can tell them apart.

    Users who stand in the same rules are interchangeable, so only the first of them are taken.
    That keeps "any 10 of 20" from being 184,756 cases.
    """
    groups: dict[tuple[bool, ...], list[str]] = defaultdict(list)
    for name in sorted(rule.users):
        groups[tuple(name in each.users for each in among)].append(name)
    for users in _choices([*groups.values()], rule.min_users):
        yield Caller(tuple(sorted(users)), rule.local_conf)


def _choices(groups: list[list[str]], count: int) -> Iterable[list[str]]:
    if not groups:
        yield []
        return
    first, *others = groups
    fewest = max(count - sum(map(len, others)), 0)
    for taken in range(min(count, len(first)), fewest - 1, -1):
        for rest in _choices(others, count - taken):
            yield first[:taken] + rest
