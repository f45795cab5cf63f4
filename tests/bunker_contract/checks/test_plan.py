"""The checks that a policy calls for, their probes, their cost and their order.

plans.txt has whole plans. After changing one on purpose, run this module and read the diff.
"""

from functools import cache
from pathlib import Path

import pytest

from bunker_contract.checks.plan import plan
from bunker_contract.config import ConfigError, PolicySource
from bunker_contract.config.wallet import WatchedWallet, single_address_account
from bunker_contract.engine import rule_index
from bunker_contract.reports.plan import text_plan
from bunker_contract.testing.demo import fake_target
from coldcard_model import FIRMWARES
from fake_bunker import TWO_TIER, FakeBunker, policy, rule
from tests.common import PAYEES, USERS
from tests.common.deployments import PRIVATE, expecting, run_on, secrets_of, validate

from .drifts import HEALTHY
from .transcripts import read_sections, write_sections

PLANS = Path(__file__).with_name("plans.txt")
MAINNET_PAYEE = "bc1q0n7ckr4e3txt56n4z2jvuesj0t4gzz2lquwmn4"
OWN_PSBTS = {"small": FakeBunker().psbt(9_000), "large": FakeBunker().psbt(90_000)}

DEPLOYMENTS = {
    "two tiers": expecting(TWO_TIER),
    "two tiers in the shorthand": expecting(
        TWO_TIER, source=PolicySource.SHORTHAND, message_path="m/84h/1h/0h/0/7"
    ),
    "the matrix, hidden": expecting(HEALTHY | PRIVATE),
    "own PSBTs": expecting(TWO_TIER, fixtures=OWN_PSBTS),
    "no wallet and no chain": expecting(TWO_TIER | {"msg_paths": ["any"]}, wallet=None, chain=None),
    "no rules": expecting(policy(msg_paths=["m/5/*", "m/4/0", "m/5/1"])),
    "only the master key's messages": expecting(policy(msg_paths=["m"])),
    "no secrets": expecting(TWO_TIER, users={}),
    "one secret of three": expecting(
        policy(rule(users=["dave", "alice", "carol"], min_users=1), **PRIVATE),
        users=secrets_of("carol"),
    ),
    "outsiders whom another rule lets in": expecting(
        policy(rule(users=["alice"]), rule(users=["bob", "carol"]), warnings_ok=True, **PRIVATE)
    ),
    "users of their own": expecting(
        policy(rule(users=["alice"], max_amount=9), rule(users=["bob"], max_amount=5))
    ),
    "budgets": expecting(
        policy(
            rule(users=["carol"], per_period=100),
            rule(per_period=10, max_amount=11),
            rule(per_period=10, max_amount=10, whitelist=PAYEES[:1]),
            period=60,
        )
    ),
    "a budget too small to probe": expecting(
        policy(rule(per_period=100, max_amount=60), rule(per_period=100), period=60)
    ),
    "a budget of two sats": expecting(policy(rule(per_period=2, max_amount=1), period=60)),
    "three users at once": expecting(policy(rule(users=["carol", "alice", "bob"]))),
    "the top cap is not the first": expecting(
        policy(rule(users=["alice"]), rule(max_amount=0), rule(users=["carol"], max_amount=1))
    ),
    "a budget of one sat": expecting(policy(rule(per_period=1, max_amount=1), period=60)),
    "whitelists": expecting(
        policy(
            rule(whitelist=PAYEES[:2], users=["carol"]),
            rule(whitelist=PAYEES[:1], max_amount=5),
            rule(whitelist=[MAINNET_PAYEE]),
            rule(whitelist=PAYEES[2:], whitelist_opts={"mode": "ATTEST"}),
        )
    ),
    "keypads": expecting(policy(rule(local_conf=True, max_amount=0), rule(local_conf=True))),
    "a shadowed rule": expecting(policy(rule(), rule(max_amount=5, users=["carol"]))),
    "shapes": expecting(
        policy(
            rule(
                users=["carol"],
                patterns=["EQ_NUM_INS_OUTS", "EQ_NUM_OWN_INS_OUTS", "EQ_OUT_AMOUNTS"],
            )
        )
    ),
    "a share": expecting(policy(rule(max_amount=10), rule(min_pct_self_transfer=99.99))),
    "hidden on a pinned Mk3": expecting(policy(**PRIVATE), firmware=FIRMWARES["4.2.0"]),
    "hidden on a pinned Mk4": expecting(policy(**PRIVATE), firmware=FIRMWARES["5.4.5"]),
    "hidden, with a budget of 0": expecting(policy(rule(per_period=0), period=60, **PRIVATE)),
}


def transcript(deployment):
    """With each check's stage, and without the passive checks that every plan has."""
    checks = [each for each in plan(deployment) if each.stage != "session" or each.obstacle]
    lines = text_plan(checks).split("\n")
    stages = [check.stage for check in checks]
    return "\n".join(f"{stage:14}{line}" for stage, line in zip([*stages, ""], lines, strict=True))


@cache
def plans():
    return read_sections(PLANS)


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_the_plan(name):
    assert transcript(DEPLOYMENTS[name]) == plans()[name]


@pytest.mark.parametrize(
    "name",
    ["budgets", "whitelists", "shapes", "a shadowed rule", "keypads", "own PSBTs", "a share"],
)
async def test_a_healthy_device_passes_at_the_planned_cost(name):
    deployment = DEPLOYMENTS[name]
    bunker = FakeBunker(policy=deployment.document, users=USERS)
    checks = plan(deployment)
    result = await validate(deployment, bunker, checks=checks)
    assert result.code == 0
    assert bunker.device.hsm.approvals == sum(check.cost.approvals for check in checks)
    assert bunker.device.hsm.refusals == sum(check.cost.refusals for check in checks)
    assert all(
        "no probe" in why or "keypad" in why or "budget" in why for why in result.skipped.values()
    )


async def test_the_sample_run_waits_for_one_totp_step_and_does_all_else_before():
    events = []
    async with fake_target(expecting(TWO_TIER)) as target:
        target.announce = lambda text: events.append((text, len(target.ledger)))
        assert (await run_on(target)).code == 0
    assert events == [("waiting 30 s for a fresh TOTP step", len(target.ledger) - 1)]


def test_more_refusals_than_the_guard_allows_are_foreseen():
    rules = [rule(local_conf=True, max_amount=cap) for cap in range(1, 61)]
    checks = plan(expecting(policy(*rules)))
    stopped = [check for check in checks if check.obstacle]
    assert sum(check.cost.refusals for check in checks if check not in stopped) == 50
    assert {check.obstacle for check in stopped} == {
        "the checks before it use up the 50 refusals allowed"
    }


def test_only_names_checks_of_the_plan():
    deployment = expecting(TWO_TIER)
    assert [check.id for check in plan(deployment, only=["chain"])] == ["chain"]
    with pytest.raises(ConfigError, match=r"^--only: the plan has no check message_signing; --dry"):
        plan(deployment, passive=True, only=["message_signing"])


@pytest.mark.parametrize("condition", [{}, {"patterns": ["EQ_OUT_AMOUNTS"]}])
def test_five_times_the_rules_ask_the_model_far_less_than_25_times_as_often(monkeypatch, condition):
    asked = []
    objections = rule_index.objections
    monkeypatch.setattr(
        rule_index, "objections", lambda *args: asked.append(1) or objections(*args)
    )
    counts = []
    for size in 12, 60:
        plan(expecting({"rules": [{"max_amount": 9 + cap} | condition for cap in range(size)]}))
        counts.append(len(asked))
        asked.clear()
    assert counts[1] < 9 * counts[0]


@pytest.mark.parametrize(
    ("size", "psbt", "problem"),
    [
        (
            "small",
            {"sats": 10_001},
            "it must be signed without a user, but it sends 10,001 sats, and without a user: "
            "Rejected: rule #1: need user(s) confirmation, rule #2: amount exceeded",
        ),
        (
            "large",
            {"sats": 10_000},
            "it must need a user, and be signed with one, but it sends 10,000 sats, "
            "and rule #2 signs it unattended",
        ),
        ("large", {"sats": 100_001}, "rule #1: amount exceeded"),
        (
            "small",
            {"sats": 1, "flaw": "other_wallet"},
            "does not suit this wallet: None of the keys",
        ),
        ("small", {"sats": 1, "flaw": "big_fee"}, "has 1 warning"),
    ],
)
def test_an_own_psbt_must_suit_its_check(size, psbt, problem):
    with pytest.raises(ConfigError, match=f"^fixtures.{size}: ") as caught:
        plan(expecting(TWO_TIER, fixtures={size: FakeBunker().psbt(**psbt)}))
    assert problem in str(caught.value)


def test_own_psbts_and_wallets_are_tried_on_the_pinned_firmware():
    mk3 = FIRMWARES["4.2.0"]
    fixtures = {"small": FakeBunker().psbt(1, version=2)}
    plan(expecting(TWO_TIER, fixtures=fixtures))
    with pytest.raises(ConfigError, match=r"fixtures.small: it does not suit this wallet"):
        plan(expecting(TWO_TIER, fixtures=fixtures, firmware=mk3))


def test_a_wallet_that_no_coldcard_signs_for():
    address = expecting(TWO_TIER).wallet.account(False, 0)._replace(script=b"\0\x14" + bytes(20))
    wallet = WatchedWallet(single_address_account(address), "XTN", "")
    with pytest.raises(ConfigError, match=r"^wallet: a Coldcard cannot sign for it: .*key"):
        plan(expecting(TWO_TIER, wallet=wallet))


if __name__ == "__main__":
    write_sections(PLANS, {name: transcript(each) for name, each in DEPLOYMENTS.items()})
