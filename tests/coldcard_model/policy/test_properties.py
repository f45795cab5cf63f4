"""No input hangs or crashes the fake, and no sequence of requests gets round a policy."""

import json
from contextlib import suppress
from itertools import product
from math import inf, nan
from random import Random

import pytest

from coldcard_model import (
    FIRMWARES,
    Policy,
    PolicyError,
    PolicyProblem,
    Refused,
    Rule,
    after_reboot,
    load_policy,
    summarise,
)
from fake_bunker import FakeBunker, NotModelled
from fake_bunker.server.actions import ACTIONS
from tests.common import PAYEES, USERS, upload, with_browser

NUMBERS = [-1, 0, 1, 3, 2**31, 10**30, -0.0, 0.5, 2.0, 1e-320, 1e39, 1e308, inf, nan]
WORDS = ["", "alice", "any", "m/1", "1", "all", "123456", "{}", "give_pw", "\ud800", "1e999999"]
SCALARS = [None, True, False, *NUMBERS, *WORDS, "\0\n\u00e9"]
VALUES = [*SCALARS, *([each] for each in SCALARS), [], [[]], [{}], {}, {"": 1}, {"mode": [1]}]

RULE_KEYS = sorted(Rule.__annotations__)
FULL_RULE = {"users": ["alice"], "per_period": 5, "whitelist": PAYEES[:1]}


@pytest.mark.parametrize("release", ["4.2.0", "6.6.0X"])
def test_a_policy_with_any_value_loads_or_is_named_invalid(release):
    firmware = FIRMWARES[release].on_hardware()
    for key, value in product([*Policy.__annotations__, *RULE_KEYS], VALUES):
        document = {"period": 60, "allow_sl": 1, key: value}
        if key in RULE_KEYS:
            document = {"period": 60, "rules": [FULL_RULE | {key: value}]}
        try:
            policy = load_policy(document, ["alice"], [], firmware)
        except PolicyError as error:
            assert isinstance(error.problem, PolicyProblem)
        else:
            assert summarise(policy, "XTN").count("- Rule #") == len(after_reboot(policy).rules)
            assert bool(policy.hash) == firmware.has_policy_hash


ENDS_THE_SOCKET = ("logout_everyone", "shutdown_bunker")


@pytest.mark.parametrize("seed", range(4))
async def test_any_request_leaves_the_socket_answering(seed):
    random = Random(seed)
    actions = [name for name in ACTIONS if name not in ENDS_THE_SOCKET]
    requests = list(product(actions, range(5)))
    random.shuffle(requests)
    async with with_browser() as (pair, tab):
        await upload(tab, pair.psbt(1))
        for action, count in requests:
            await tab.send(json.dumps({"action": action, "args": random.choices(VALUES, k=count)}))
            assert (await tab.replies())[1] == "open"
        await tab.act("submit_psbt", (await tab.page()).status.psbt_hash, False, False, True)
        assert not (await tab.page()).status.busy_signing
        assert all(isinstance(error, NotModelled) for error in pair.bunker.errors)
        pair.bunker.errors.clear()


AMOUNTS = [base + step for base in (1_000, 2_000, 5_000) for step in (-1, 0, 1)]


class Books:
    """Kept from the answers alone, without the fake's rule engine."""

    def __init__(self, random):
        self.rules = [
            {"max_amount": random.choice(AMOUNTS), "per_period": 2 * random.choice(AMOUNTS)}
            for _ in range(2)
        ]
        self.rules[0]["users"] = ["alice"]
        self.bunker = FakeBunker(policy={"period": 1, "rules": self.rules}, users=USERS)
        self.device = self.bunker.device
        self.last_step = 0
        self.start()

    def start(self):
        self.approvals = 0
        self.refusals = 0
        self.renew()

    def renew(self):
        self.spent = [0, 0]
        self.period_ends = None

    def usable_rules(self, step, right):
        """Offers alice's code for a step, if there is one."""
        if step is None:
            return [1]
        step += self.bunker.totp_step
        code = self.device.users["alice"].code(step if right else 1)
        self.device.offer_credential("alice", code.encode(), step)
        if not right or step <= self.last_step:
            return []
        self.last_step = step
        return [0, 1]

    def room(self, index):
        rule = self.rules[index]
        return min(rule["max_amount"], rule["per_period"] - self.spent[index])

    def pay(self, sats, step, right):
        fitting = [index for index in self.usable_rules(step, right) if sats <= self.room(index)]
        signed = None
        with suppress(Refused):
            signed = self.device.sign_psbt(self.bunker.psbt(sats)).result()
        assert bool(signed) == bool(fitting)
        if not signed:
            self.refusals += 1
            return
        self.approvals += 1
        self.spent[fitting[0]] += sats
        self.period_ends = self.period_ends or self.bunker.clock.time() + 60

    def wait(self, seconds):
        self.bunker.advance(seconds)
        if self.period_ends and self.bunker.clock.time() >= self.period_ends:
            self.renew()


@pytest.mark.parametrize("seed", range(8))
def test_the_counters_agree_with_books_kept_beside_the_device(seed):
    random = Random(seed)
    books = Books(random)
    for _ in range(60):
        match random.choices(["pay", "wait", "reboot"], [14, 5, 1]):
            case ["pay"]:
                step = random.choice([None, None, None, -2, -1, 0, 1])
                books.pay(random.choice(AMOUNTS), step, right=random.random() < 0.8)
            case ["wait"]:
                books.wait(random.choice([1, 29, 30, 59, 60]))
            case ["reboot"]:
                books.bunker.reboot()
                books.start()
        status = books.device.status()
        assert (status["approvals"], status["refusals"]) == (books.approvals, books.refusals)
        assert status.get("has_spent", [0, 0]) == books.spent
