"""No input hangs or crashes the fake, and no sequence of requests gets round a policy."""

import json
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from bunker_contract.strategies import amounts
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
from tests.common import PAYEES, USERS, run, upload, with_browser

WORDS = st.sampled_from(
    ["alice", "any", "m/1", "1", "all", "123456", "{}", "give_pw", "\ud800", "1e999999"]
)
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 3)
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | WORDS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


RULE_KEYS = sorted(Rule.__annotations__)
FULL_RULE = {"users": ["alice"], "per_period": 5, "whitelist": PAYEES}


@settings(max_examples=200)
@given(
    st.sampled_from([each.on_hardware() for each in FIRMWARES.values()]),
    st.sampled_from([*Policy.__annotations__, *RULE_KEYS]),
    JSON,
)
def test_a_policy_with_any_value_loads_or_is_named_invalid(firmware, key, value):
    document = {"period": 60, "allow_sl": 1, "rules": [FULL_RULE]}
    if key in RULE_KEYS:
        document["rules"] = [FULL_RULE | {key: value}]
    else:
        document[key] = value
    try:
        policy = load_policy(document, ["alice"], [], firmware)
    except PolicyError as error:
        assert isinstance(error.problem, PolicyProblem)
    else:
        assert summarise(policy, "XTN").count("- Rule #") == len(after_reboot(policy).rules)
        assert bool(policy.hash) == firmware.has_policy_hash


ENDS_THE_SOCKET = ("logout_everyone", "shutdown_bunker")
FRAMES = st.fixed_dictionaries(
    {
        "action": st.sampled_from([name for name in ACTIONS if name not in ENDS_THE_SOCKET]),
        "args": st.lists(JSON, max_size=4),
    }
)


@given(st.lists(FRAMES, max_size=10))
def test_any_request_leaves_the_socket_answering(frames):
    async def play():
        async with with_browser() as (pair, tab):
            await upload(tab, pair.psbt(1))
            for frame in frames:
                await tab.send(json.dumps(frame))
                assert (await tab.replies())[1] == "open"
            await tab.act("submit_psbt", (await tab.page()).status.psbt_hash, False, False, True)
            assert not (await tab.page()).status.busy_signing
            assert all(isinstance(error, NotModelled) for error in pair.bunker.errors)
            pair.bunker.errors.clear()

    run(play())


class Device(RuleBasedStateMachine):
    """The books are kept here from the answers alone, without the fake's rule engine."""

    @initialize(caps=st.lists(amounts(), min_size=4, max_size=4))
    def start(self, caps):
        self.rules = [
            {"users": ["alice"], "max_amount": caps[0], "per_period": caps[1]},
            {"max_amount": caps[2], "per_period": caps[3]},
        ]
        self.bunker = FakeBunker(policy={"period": 1, "rules": self.rules}, users=USERS)
        self.device = self.bunker.device
        self.last_step = 0
        self.start_books()

    def start_books(self):
        self.approvals = self.refusals = 0
        self.spent, self.period_ends = [0, 0], None

    @rule(sats=amounts(), step=st.none() | st.integers(-2, 1), right=st.booleans())
    def pay(self, sats, step, right):
        accepted = False
        if step is not None:
            step += self.bunker.totp_step
            code = self.device.users["alice"].code(step if right else 1)
            self.device.offer_credential("alice", code.encode(), step)
            accepted = right and step > self.last_step
            self.last_step = step if accepted else self.last_step
        usable = [0, 1] if accepted else [1] if step is None else []
        fitting = [
            n
            for n in usable
            if sats <= min(self.rules[n]["max_amount"], self.rules[n]["per_period"] - self.spent[n])
        ]
        signed = None
        with suppress(Refused):
            signed = self.device.sign_psbt(self.bunker.psbt(sats)).result()
        assert bool(signed) == bool(fitting)
        if signed:
            self.spent[fitting[0]] += sats
            self.period_ends = self.period_ends or self.bunker.clock.time() + 60
        self.approvals, self.refusals = self.approvals + bool(signed), self.refusals + (not signed)

    @rule(seconds=st.sampled_from([1, 29, 30, 59, 60]))
    def wait(self, seconds):
        self.bunker.advance(seconds)
        if self.period_ends and self.bunker.clock.time() >= self.period_ends:
            self.spent, self.period_ends = [0, 0], None

    @rule()
    def reboot(self):
        self.bunker.reboot()
        self.start_books()

    @invariant()
    def the_counters_agree(self):
        status = self.device.status()
        assert (status["approvals"], status["refusals"]) == (self.approvals, self.refusals)
        assert status.get("has_spent", [0, 0]) == self.spent


TestDevice = Device.TestCase
TestDevice.settings = settings(max_examples=40, stateful_step_count=30)
