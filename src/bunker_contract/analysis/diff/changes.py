"""Each way in which a new policy is looser or tighter than an old one.

Tighter is looser the other way round, so everything here asks one question of two policies: what
does the wider allow that the narrower never does?
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from coldcard_model import Policy, after_reboot

from ..offline import likely_chain
from ..requests.sketches import unlisted_address
from ..sources import FirmwareChoice, PolicySource, read_policy, require_few_rules
from .access import Access, Reach
from .examples import Request, Series
from .more_money import RaidSearch, smallest_payments
from .new_payments import Undecided, new_payments
from .series import NoSeries, series_for
from .settings import wider_settings
from .wording import payment_lines, series_lines


@dataclass(frozen=True)
class Change:
    """One way in which two policies differ."""

    topic: str
    """Such as `amount`, `payees`, `budget`, `period` or the key of a setting."""
    text: str
    payment: Request | None = None
    """A request that one policy signs and the other never does."""
    series: Series | None = None
    """Payments that one policy signs, and that move more than the other ever lets through."""
    after_reboot: bool = False
    """It holds only once the device has restarted, which forgets a cap of 0."""


@dataclass(frozen=True)
class PolicyDiff:
    """How a new policy differs in meaning from an old one."""

    looser: tuple[Change, ...]
    tighter: tuple[Change, ...]
    undecided: tuple[Change, ...]
    """Ways in which it may be looser. Only with none of these does an empty `looser` prove it."""
    notes: tuple[str, ...]

    @property
    def is_looser(self) -> bool | None:
        """None if that could not be decided."""
        if self.undecided and not self.looser:
            return None
        return bool(self.looser)


class _Side(NamedTuple):
    name: str
    policy: Policy


@dataclass
class _Findings:
    shown: list[Change] = field(default_factory=list)
    undecided: list[Change] = field(default_factory=list)


def diff_policies(
    old: PolicySource, new: PolicySource, *, firmware: FirmwareChoice = None
) -> PolicyDiff:
    """Compare two policies by what a caller can get done under each.

    The new one is looser if some caller can get a payment signed that the old one never signs, can
    move more in some span of time than it ever lets them, or gains by a setting.
    Raises PolicyError, and ValueError for too many rules.
    """
    before = _Side("OLD", read_policy(old, firmware))
    after = _Side("NEW", read_policy(new, firmware))
    require_few_rules(before.policy)
    require_few_rules(after.policy)
    looser = _beyond(after, before)
    tighter = _beyond(before, after)
    notes = [f"NEW may also be tighter: {change.text}" for change in tighter.undecided]
    notes += _notes(before.policy, after.policy, [*looser.shown, *tighter.shown, *looser.undecided])
    return PolicyDiff(
        tuple(looser.shown), tuple(tighter.shown), tuple(looser.undecided), tuple(notes)
    )


def _beyond(wider: _Side, narrower: _Side) -> _Findings:
    """As the two are installed, and again as they run after a reboot."""
    findings = _in_payments(wider, narrower)
    rebooted = [_Side(name, after_reboot(policy)) for name, policy in (wider, narrower)]
    if [side.policy.rules for side in rebooted] != [wider.policy.rules, narrower.policy.rules]:
        later = _in_payments(*rebooted)
        for known, found in ((findings.shown, later.shown), (findings.undecided, later.undecided)):
            known += [replace(change, after_reboot=True) for change in found if change not in known]
    for key, deed in wider_settings(wider.policy, narrower.policy):
        findings.shown.append(Change(key, f"{wider.name} {deed}; {narrower.name} does not"))
    return findings


def _in_payments(wider: _Side, narrower: _Side) -> _Findings:
    chain = likely_chain(wider.policy)
    stranger = unlisted_address((*wider.policy.rules, *narrower.policy.rules), chain)
    findings = _Findings()
    for change in (*_singly(wider, narrower, stranger), *_in_sum(wider, narrower, stranger)):
        known = findings.shown if change.payment or change.series else findings.undecided
        if change not in known:
            known.append(change)
    return findings


def _singly(wider: _Side, narrower: _Side, stranger: str) -> Iterator[Change]:
    for number, rule in enumerate(wider.policy.rules, 1):
        try:
            for found in new_payments(wider.policy, rule, narrower.policy, stranger):
                topic = " and ".join(found.aspects) or "payments"
                lines = payment_lines(found, wider.name, narrower.name, stranger)
                yield Change(topic, "\n".join(lines), payment=found.request)
        except Undecided as why:
            yield Change("payments", f"rule #{number} of {wider.name}: {why}")


def _in_sum(wider: _Side, narrower: _Side, stranger: str) -> Iterator[Change]:
    access = Access(wider.policy, narrower.policy, stranger)
    shown: set[int] = set()
    for smallest in smallest_payments(narrower.policy):
        search = RaidSearch(access, smallest)
        seen: set[Reach] = set()
        for index in sorted(search.suspects() - shown):
            try:
                raid = search.raid_through(index)
                # Where the narrower policy signs none of it, a single payment has shown that.
                if raid is None or not raid.reach.narrower:
                    continue
                if raid.reach not in seen:
                    series = series_for(raid, wider.policy, narrower.policy, stranger)
                    lines = series_lines(series, wider.name, narrower.name, stranger)
                    topic = "period" if series.span else "budget"
                    yield Change(topic, "\n".join(lines), series=series)
                seen.add(raid.reach)
                shown.add(index)
            except Undecided as why:
                # Large payments may not fit into what was added, and then nothing is gained.
                if smallest == 1 or not isinstance(why, NoSeries):
                    yield Change("budget", f"rule #{index + 1} of {wider.name}: {why}")


def _notes(old: Policy, new: Policy, changes: list[Change]) -> Iterator[str]:
    """Differences that are neither looser nor tighter, and still worth a look."""
    if (old.rules, old.period) != (new.rules, new.period) and not changes:
        yield (
            "The rules differ, but no caller can get more or less signed. A payment may be charged "
            "to another budget than before: `policy backtest` shows what that does."
        )
    if new.set_sl and new.set_sl != old.set_sl:
        yield "NEW writes another secret to the storage locker."
    if old.boot_to_hsm and new.boot_to_hsm and old.boot_to_hsm != new.boot_to_hsm:
        yield "The boot_to_hsm code is another."
