"""How many budgets fit into a span of time.

A period starts with the first spend, so a caller can choose where it ends: open it with a payment
of nothing, take the whole budget in its last second, and take it again in the next.
"""

from fractions import Fraction
from math import gcd


def budgets_in(span: int, period: int) -> int:
    """The most times that a budget can be spent between two moments `span` seconds apart."""
    return 1 + -(-span // period)


def burst_span(renewals: int, period: int) -> int:
    """The shortest span in which the budget is spent once, and again after so many renewals."""
    return (renewals - 1) * period + 1 if renewals else 0


def greatest_advantage(period: int, other: int) -> Fraction:
    """The factor by which one period can fit more budgets into a span than the other, at most.

    Where one does not divide the other, this is more than the ratio of their lengths: 9 minutes
    fit 3 budgets into 9 minutes and a second, and 10 minutes only 2.
    """
    best = max(Fraction(other, period), Fraction(1))
    for renewals in _one_cycle(period, other):
        others = budgets_in(burst_span(renewals, period), other)
        best = max(best, Fraction(renewals + 1, others))
    return best


def renewals_to_overtake(
    budget: int, period: int, other_budget: int, other: int, *, handicap: int
) -> int | None:
    """The fewest renewals after which a burst, less a handicap, has moved more than the other's."""
    cycle = _one_cycle(period, other)
    gain_each_cycle = budget * len(cycle) - other_budget * (len(cycle) * period // other)
    found = []
    for renewals in cycle:
        others = budgets_in(burst_span(renewals, period), other)
        lead = budget * (renewals + 1) - handicap - other_budget * others
        if lead > 0:
            found.append(renewals)
        elif gain_each_cycle > 0:
            found.append(renewals + len(cycle) * (-lead // gain_each_cycle + 1))
    return min(found, default=None)


def _one_cycle(period: int, other: int) -> range:
    """Numbers of renewals, until the two periods end together again."""
    return range(1, other // gcd(period, other) + 1)
