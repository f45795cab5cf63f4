"""Brute force on the model, which shares no reasoning with the analysis that it checks."""

from itertools import combinations, product

from coldcard_model import PATTERNS, Budgets, Coin, Payout, Spend, judge
from tests.common import PAYEES

A, B, C = PAYEES
UNIT = 1000
USERS = ("alice", "bob", "carol")


def subsets(items):
    return [each for size in range(len(items) + 1) for each in combinations(items, size)]


CALLERS = list(product(subsets(USERS), (False, True)))


def random_rule(random):
    """From few values, so that rules often overlap."""
    users = random.sample(USERS, random.choice([0, 0, 1, 1, 2, 3]))
    rule = {
        "max_amount": random.choice([None, UNIT, 2 * UNIT, 4 * UNIT]),
        "per_period": random.choice([None, *range(UNIT, 6 * UNIT, UNIT)]),
        "users": users,
        "min_users": random.randint(1, len(users)) if users else None,
        "whitelist": random.choice([[], [], [], [A], [B], [A, B]]),
    }
    rare = {
        "local_conf": True,
        "wallet": random.choice(["1", "vault"]),
        "min_pct_self_transfer": random.choice([50, 90]),
        "patterns": [random.choice(sorted(PATTERNS))],
        "whitelist_opts": rule["whitelist"]
        and random.choice([{"mode": "ATTEST"}, {"allow_zeroval_outs": True}]),
    }
    rule |= {key: value for key, value in rare.items() if random.random() < 0.12}
    return {key: value for key, value in rule.items() if value}


def random_policy(random):
    return {
        "period": random.choice([2, 3, 4, 6]),
        "warnings_ok": random.random() < 0.15,
        "rules": [random_rule(random) for _ in range(random.randint(1, 4))],
    }


def edited(policy, random):
    """One or two changes of the kinds that people make."""
    policy = policy | {"rules": list(policy["rules"])}
    rules = policy["rules"]
    for _ in range(random.randint(1, 2)):
        place = random.randrange(len(rules))
        other = random_rule(random)
        match random.randrange(8):
            case 0:
                random.shuffle(rules)
            case 1:
                rules.insert(place, random.choice([other, rules[place]]))
            case 2 if len(rules) > 1:
                del rules[place]
            case 3:
                policy["period"] = random.choice([2, 3, 4, 6])
            case 4:
                policy["warnings_ok"] = random.random() < 0.3
            case _:
                keys = random.choice(_KEYS_THAT_GO_TOGETHER)
                kept = {key: value for key, value in rules[place].items() if key not in keys}
                rules[place] = kept | {key: other[key] for key in keys if key in other}
    return policy


_KEYS_THAT_GO_TOGETHER = [
    ["max_amount"],
    ["per_period"],
    ["per_period"],
    ["users", "min_users"],
    ["whitelist", "whitelist_opts"],
    ["local_conf", "wallet"],
    ["min_pct_self_transfer", "patterns"],
]
PAYEE_CHOICES = [(A, None), (B, None), (C, None), (C, A), (C, B)]
WALLETS = [None, "vault", "other"]
# Inputs, and outputs of change as multiples of the payment.
SHAPES = [(3, []), (1, []), (1, [1]), (2, [1]), (3, [2]), (1, [20]), (2, [20]), (3, [20])]


def payment(sats, payees, wallet=None, shape=SHAPES[0], data=False, warnings=0):
    inputs, change = shape
    outputs = [Payout(sats // len(payees), to, attester=by) for to, by in payees]
    outputs += [Payout(times * (sats or UNIT), change=True, ours=True) for times in change]
    outputs += [Payout(0, "6a00")] * data
    total = sum(output.sats for output in outputs) + 10
    coins = [Coin(total - inputs + 1), *[Coin(1)] * (inputs - 1)]
    return Spend(coins, outputs, wallet, warnings)


def random_payment(random):
    return payment(
        random.choice(range(UNIT, 7 * UNIT, UNIT)) + random.choice([0, 0, 2]),
        random.sample(PAYEE_CHOICES, random.choice([1, 1, 1, 2])),
        random.choice(WALLETS),
        random.choice(SHAPES),
        data=random.random() < 0.2,
        warnings=random.random() < 0.15,
    )


def signs(policy, spend, caller):
    users, confirmed = caller
    return judge(policy, spend, users, confirmed=confirmed).rule is not None


def submit(policy, budgets, time, spend, caller):
    """As the device does: whether it is signed, with the budgets moved on."""
    users, confirmed = caller
    budgets.roll(time)
    rule = judge(policy, spend, users, confirmed=confirmed, spent=budgets.spent).rule
    if rule:
        budgets.spend(rule - 1, spend.sats_sent, time)
    return rule is not None


ENDLESS = float("inf")


def greedy_takings(policy, caller, spends, span):
    """By each second of a span, the most that a caller takes with these payments.

    The period is open, and in its last second, when the span starts.
    """
    budgets = Budgets(policy)
    for index in range(len(policy.rules)):
        budgets.spend(index, 0, 0)
    start = policy.period * 60 - 1
    taken = 0
    takings = []
    while len(takings) <= span:
        now = start + len(takings)
        for spend in spends:
            before = taken
            while submit(policy, budgets, now, spend, caller):
                taken += spend.sats_sent
                if taken - before > 30 * spend.sats_sent:  # more than these tests' budgets hold
                    return [ENDLESS] * (span + 1)
        takings += [taken] * (budgets.seconds_left(now) or span + 1)
    return takings[: span + 1]
