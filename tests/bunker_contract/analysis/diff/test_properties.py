"""Every example of a diff holds on the model, and where there is none, a search finds none."""

from dataclasses import replace
from itertools import product
from operator import le
from random import Random

import pytest

from bunker_contract.analysis import diff_policies
from bunker_contract.analysis.offline import load
from bunker_contract.analysis.psbt_verdict import review_psbt
from bunker_contract.analysis.requests.sketches import DATA_OUTPUT
from coldcard_model import MAX_SATS, Budgets, Rule, Spend, after_reboot
from fake_bunker import FakeBunker, Payment

from ..simulation import (
    CALLERS,
    PAYEE_CHOICES,
    SHAPES,
    UNIT,
    WALLETS,
    edited,
    greedy_takings,
    payment,
    random_payment,
    random_policy,
    signs,
    submit,
)

PAIRS = 100


@pytest.fixture(scope="module")
def comparisons():
    """Each pair both ways round: the narrower policy, the wider, and what was said of the wider."""
    found = []
    for seed in range(PAIRS):
        random = Random(seed)
        old = random_policy(random)
        new = edited(old, random)
        result = diff_policies(old, new)
        unsure = any("may also be tighter" in note for note in result.notes)
        found.append((seed, load(old), load(new), result.looser, bool(result.undecided)))
        found.append((seed, load(new), load(old), result.tighter, unsure))
    return found


def check_example(change, narrower, wider):
    if change.after_reboot:
        narrower = after_reboot(narrower)
        wider = after_reboot(wider)
    if change.payment:
        assert signs(wider, *change.payment)
        assert not signs(narrower, *change.payment)
        return
    series = change.series
    timed = list(series)
    budgets = Budgets(wider)
    assert all(submit(wider, budgets, time, *request) for time, request in timed)
    start = timed[-1][0] - series.span
    counted = [request for time, request in timed if time >= start]
    assert sum(request.spend.sats_sent for request in counted) == series.sats
    assert series.sats > series.other_sats
    assert all(request.spend.sats_sent >= series.smallest for request in counted)
    # What the narrower policy lets through: each budget that such payments reach, in any size.
    (caller,) = {request.caller for request in counted}
    most = 0
    for rule in narrower.rules:
        alone = replace(narrower, rules=(replace(rule, max_amount=None, per_period=None),))
        too_low = min(rule.max_amount or MAX_SATS, rule.per_period or MAX_SATS) < series.smallest
        if not too_low and any(signs(alone, *request) for request in set(counted)):
            alone = replace(narrower, rules=(Rule(per_period=rule.per_period),))
            whole = payment(rule.per_period or UNIT, PAYEE_CHOICES[:1])
            most += greedy_takings(alone, caller, [whole], series.span)[-1]
    assert most <= series.other_sats


def test_every_example_holds_on_the_model(comparisons):
    topics = set()
    for _, narrower, wider, changes, _ in comparisons:
        for change in changes:
            check_example(change, narrower, wider)
            topics.update(change.topic.split(" and "))
    assert topics >= {"amount", "payees", "users", "keypad", "wallet", "budget", "period"}


def test_an_example_is_what_the_device_makes_of_a_real_psbt(comparisons):
    """So it draws no warning or error that the example leaves out."""
    bunker = FakeBunker()
    shapes = {}
    for _, _, wider, changes, _ in comparisons:
        for change in changes:
            for spend, _ in [change.payment] if change.payment else dict(change.series).values():
                if not spend.warnings and all(each.ours == each.change for each in spend.outputs):
                    shapes[len(spend.inputs), *(each.sats for each in spend.outputs)] = wider, spend
    assert len(shapes) > 20
    for wider, spend in shapes.values():
        paid = [
            Payment(each.sats, bytes.fromhex(each.address) if each == DATA_OUTPUT else each.address)
            for each in spend.outputs
            if not each.change
        ]
        change = [each.sats for each in spend.outputs if each.change]
        fee = sum(coin.sats for coin in spend.inputs) - sum(each.sats for each in spend.outputs)
        psbt = bunker.psbt(paid, len(spend.inputs), change=change, fee=fee)
        outputs = [each._replace(attester=None) for each in spend.outputs]
        seen = review_psbt(psbt, wider, None, None, "XTN").spend
        assert seen == Spend(list(spend.inputs), outputs)


def test_no_payment_is_found_where_none_was_shown(comparisons):
    random = Random(0)
    spends = [random_payment(random) for _ in range(60)]
    searched = 0
    for seed, narrower, wider, changes, unsure in comparisons:
        if unsure or any(change.payment for change in changes):
            continue
        searched += 1
        for spend in spends:
            for caller in random.sample(CALLERS, 4):
                if signs(wider, spend, caller):
                    assert signs(narrower, spend, caller), (seed, spend, caller)
    assert searched > PAIRS / 2


def test_nobody_moves_more_where_nothing_was_shown(comparisons):
    random = Random(0)
    kinds = [
        payment(UNIT, [payee], wallet, shape)
        for payee, wallet, shape in product(PAYEE_CHOICES, WALLETS, SHAPES)
    ]
    span = 25 * 60
    searched = 0
    for seed, narrower, wider, changes, unsure in comparisons:
        if unsure or changes:
            continue
        searched += 1
        for caller in random.sample(CALLERS, 4):
            spends = random.sample(kinds, random.choice([1, 2, 6]))
            takings = [greedy_takings(each, caller, spends, span) for each in (wider, narrower)]
            assert all(map(le, *takings)), (seed, caller)
    assert searched > PAIRS / 2


def test_it_is_seldom_undecided(comparisons):
    undecided = [seed for seed, _, _, changes, unsure in comparisons if unsure and not changes]
    assert len(undecided) <= PAIRS / 100, undecided
