"""What a policy would have done with past payments."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from os import PathLike

from msgspec import Struct

from coldcard_model import MAX_REFUSALS, Policy, after_reboot

from ..requests.callers import users_of
from ..sources import FirmwareChoice, PolicySource, read_policy
from ..words import counted, listed, moment, rule_numbers
from .cells import DUST_SATS, DateOrder
from .payments_file import PastPayment, read_payments
from .timeline import Slice, Timeline
from .verdicts import Verdicts

_MOST_NAMES = 10


class Outcome(Struct, frozen=True, gc=False):
    """One payment, and the policy's answer."""

    number: int
    """Its place among the payments as they were given, from 1."""
    time: datetime
    sats: int
    address: str
    users: tuple[str, ...]
    rule: int | None
    """The number of the rule that signs it, or None."""
    reason: str | None
    """The refusal, in the device's words."""


@dataclass(frozen=True)
class Peak:
    """The most of a rule's budget that was used in one period."""

    rule: int
    limit: int
    sats: int
    time: datetime | None
    """When it was first reached. None if nothing was spent."""


@dataclass(frozen=True)
class Backtest:
    """What a policy would have done."""

    signed: int
    refused: int
    sats_signed: int
    sats_refused: int
    shutdown: Outcome | None
    """The hundredth refusal, which shuts the device down. The rest are judged as if it had not."""
    open_at_wrap: datetime | None
    """When a real Coldcard's tick count would have wrapped with a period open, which never ends."""
    peaks: tuple[Peak, ...]
    slices: tuple[Slice, ...]
    """Budget use over time."""
    notes: tuple[str, ...]
    payments: list[Outcome]
    """In the order of time."""


def backtest_policy(
    policy: PolicySource,
    payments: Iterable[PastPayment] | str | PathLike[str],
    *,
    firmware: FirmwareChoice = None,
    wallet: str | None = None,
    confirmed: bool = False,
    booted: datetime | None = None,
    dates: DateOrder | None = None,
) -> Backtest:
    """Put payments, or a CSV file of them, to a policy in the order of their times.

    Each is taken to be an ordinary payment from the multisig `wallet` or else the single-signature
    one, `confirmed` at the keypad or not. The device was switched on at `booted`, or else at the
    first payment. Times without a zone are UTC. Raises PolicyError and ValueError.
    """
    loaded = read_policy(policy, firmware)
    if isinstance(payments, str | PathLike):
        payments = read_payments(payments, dates=dates)
    ordered = _in_order(payments)
    first = ordered[0][1].time
    last = ordered[-1][1].time
    booted = _with_zone(booted or first)
    if booted > first:
        raise ValueError(f"the boot is after the first payment, at {moment(first)}")
    timeline = Timeline(loaded, booted, first, last)
    outcomes = list(_judge_each(loaded, ordered, timeline, Verdicts(loaded, wallet, confirmed)))
    refused = [outcome for outcome in outcomes if outcome.rule is None]
    sats_refused = sum(outcome.sats for outcome in refused)
    notes = [*_assumptions(loaded, outcomes, wallet, confirmed), *timeline.notes()]
    return Backtest(
        signed=len(outcomes) - len(refused),
        refused=len(refused),
        sats_signed=sum(outcome.sats for outcome in outcomes) - sats_refused,
        sats_refused=sats_refused,
        shutdown=refused[MAX_REFUSALS - 1] if len(refused) >= MAX_REFUSALS else None,
        open_at_wrap=timeline.open_at_wrap,
        peaks=tuple(
            Peak(index + 1, rule.per_period, *timeline.peaks[index])
            for index, rule in enumerate(loaded.rules)
            if rule.per_period is not None
        ),
        slices=tuple(timeline.slices),
        notes=tuple(notes),
        payments=outcomes,
    )


def _with_zone(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _in_order(payments: Iterable[PastPayment]) -> list[tuple[int, PastPayment]]:
    """By time, each after its number."""
    given = [
        each if each.time.tzinfo else each._replace(time=_with_zone(each.time)) for each in payments
    ]
    if not given:
        raise ValueError("there are no payments")
    if any(each.sats < 0 for each in given):
        raise ValueError("an amount is negative")
    numbered = list(enumerate(given, 1))
    if given[0].time > given[-1].time:
        # Newest first, so of two with the same time the lower one came first.
        numbered.reverse()
    return sorted(numbered, key=lambda each: each[1].time)


def _judge_each(
    policy: Policy, payments: list[tuple[int, PastPayment]], timeline: Timeline, verdicts: Verdicts
) -> Iterator[Outcome]:
    known = set(users_of(policy))

    @cache
    def names(entries: tuple[str, ...]) -> tuple[str, ...]:
        """A space parts two names, unless the policy has a user with that space in the name."""
        split = ([entry] if entry in known else entry.split() for entry in entries)
        return tuple(name for each in split for name in each)

    for number, (time, sats, address, entries) in payments:
        users = names(tuple(entries))
        rule, reason = verdicts.of(sats, address, users, timeline.spent_at(time))
        timeline.record(rule, sats)
        yield Outcome(number, time, sats, address, users, rule, reason)


def _assumptions(
    policy: Policy, outcomes: list[Outcome], wallet: str | None, confirmed: bool
) -> Iterator[str]:
    """What the file could not say, where this policy would have wanted to know."""
    rules = dict(enumerate(policy.rules, 1))
    unknown = {name for each in outcomes for name in each.users} - set(users_of(policy))
    if unknown:
        names = listed(map(repr, sorted(unknown)[:_MOST_NAMES]), "or")
        yield f"No rule names {names}, so that approval counts for nothing."
    if users_of(policy) and not any(each.users for each in outcomes):
        yield "No payment has `users`, so no rule that needs one signed."
    if any(rule.whitelist for rule in policy.rules) and not all(each.address for each in outcomes):
        yield "A payment without an `address` is taken to be on no whitelist."
    if not confirmed and (keypad := [n for n, rule in rules.items() if rule.local_conf]):
        yield f"Nobody confirms at the keypad for {rule_numbers(keypad)}; --confirmed changes that."
    if not wallet and any(rule.wallet for rule in policy.rules):
        yield "The payments are taken to be single-signature; --wallet names a multisig wallet."
    shaped = [
        number
        for number, rule in rules.items()
        if rule.min_pct_self_transfer or rule.patterns or rule.attested
    ]
    if shaped:
        yield (
            f"A row shows no attestation, self-transfer or pattern, so {rule_numbers(shaped)} "
            "signed no payment here."
        )
    if dust := sum(0 < each.sats < DUST_SATS for each in outcomes):
        yield f"{counted(dust, 'amount')} would be too small to relay. Is the column in BTC?"
    if after_reboot(policy).rules != policy.rules:
        yield "This is the policy as installed. A reboot forgets its caps of 0."
