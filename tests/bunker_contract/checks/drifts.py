"""The drift matrix: a policy that every firmware runs, and each way in which it can go wrong."""

from copy import deepcopy
from dataclasses import dataclass, field

from fake_bunker import policy, rule
from tests.common import PAYEES

HEALTHY = policy(
    rule(users=["alice", "bob", "carol"], min_users=2, max_amount=1_000_000, per_period=50_000_000),
    rule(users=["alice"], max_amount=100_000, per_period=5_000_000),
    rule(whitelist=PAYEES[:1], max_amount=50_000, per_period=2_000_000),
    rule(wallet="1", max_amount=10_000, per_period=500_000),
    period=615,
    msg_paths=["m/84'/1'/0'/0/*"],
    share_addrs=["m/84'/1'/0'/0/*"],
)


@dataclass
class Drift:
    words: str
    """What the passive checks must say."""
    probe: str | None
    """The active check that shows it under priv_over_ux; None if no probe can."""
    rules: list = field(default_factory=lambda: deepcopy(HEALTHY["rules"]))
    settings: dict = field(default_factory=dict)

    @property
    def policy(self):
        return HEALTHY | self.settings | {"rules": self.rules}


def changed(number, words, probe, **changes):
    drift = Drift(f"rule #{number} {words}", probe)
    drift.rules[number - 1] |= changes
    return drift


def raised(number, key, probe):
    limit = HEALTHY["rules"][number - 1][key]
    words = f"{key}: expected {limit:,}, running {limit + 1:,}"
    return changed(number, words, probe, **{key: limit + 1})


def arranged(words, probe, *rules):
    return Drift(
        words,
        probe,
        [HEALTHY["rules"][each - 1] if isinstance(each, int) else each for each in rules],
    )


DRIFTS = {
    "rule 1 removed": arranged("rule #1 is missing", "rule1_without_totp_rejects", 2, 3, 4),
    "rule 2 removed": arranged("rule #2 is missing", "rule1_without_totp_rejects", 1, 3, 4),
    "rule 3 removed": arranged("rule #3 is missing", "rule1_without_totp_rejects", 1, 2, 4),
    "rule 4 removed": arranged("rule #4 is missing", "rule1_without_totp_rejects", 1, 2, 3),
    "rules 1 and 2 swapped": arranged(
        "rule #1 is out of order", "rule1_one_user_short_rejects", 2, 1, 3, 4
    ),
    "rules 2 and 3 swapped": arranged(
        "rule #2 is out of order", "rule1_without_totp_rejects", 1, 3, 2, 4
    ),
    "rules 3 and 4 swapped": arranged(
        "rule #3 is out of order", "rule1_without_totp_rejects", 1, 2, 4, 3
    ),
    "open rule first": arranged(
        "rule #1 on the device is not expected", "rule1_without_totp_rejects", {}, 1, 2, 3, 4
    ),
    "open rule last": arranged(
        "rule #5 on the device is not expected", "rule1_without_totp_rejects", 1, 2, 3, 4, {}
    ),
    "back door": arranged(
        "rule #3 on the device is not expected",
        "rule1_without_totp_rejects",
        1,
        2,
        {"whitelist": PAYEES[2:]},
        3,
        4,
    ),
    "rule 1 cap +1": raised(1, "max_amount", "rule1_over_cap_rejects"),
    "rule 2 cap +1": raised(2, "max_amount", "rule2_over_cap_rejects"),
    "rule 3 cap +1": raised(3, "max_amount", "rule3_over_cap_rejects"),
    "rule 4 cap +1": raised(4, "max_amount", "rule1_without_totp_rejects"),
    **{f"rule {number} budget +1": raised(number, "per_period", None) for number in range(1, 5)},
    "cap removed": changed(
        4,
        "max_amount: expected 10,000, running none",
        "rule1_without_totp_rejects",
        max_amount=None,
    ),
    "only user dropped": changed(
        2, "users: expected alice, running none", "rule2_without_totp_rejects", users=[]
    ),
    "one of three dropped": changed(
        1, "users: expected alice, bob, carol", "rule1_user3_signs", users=["alice", "bob"]
    ),
    "user swapped": changed(
        2, "users: expected alice, running bob", "rule2_other_users1_rejects", users=["bob"]
    ),
    "user added": changed(
        2,
        "users: expected alice, running",
        "rule2_other_users1_rejects",
        users=["alice", "bob"],
        min_users=1,
    ),
    "min_users lowered": changed(
        1, "min_users: expected 2, running 1", "rule1_one_user_short_rejects", min_users=1
    ),
    "whitelist widened": changed(
        3, f"whitelist: {PAYEES[1]} was added", None, whitelist=PAYEES[:2]
    ),
    "whitelist removed": changed(
        3, "whitelist: expected", "rule3_outside_whitelist_rejects", whitelist=[]
    ),
    "period shortened": Drift("period: expected 615, running 60", None, settings={"period": 60}),
    "warnings_ok": Drift(
        "warnings_ok: expected off, running on", "warning_rejects", settings={"warnings_ok": True}
    ),
    "any message path": Drift(
        "running any", "message_path_rejects", settings={"msg_paths": ["any"]}
    ),
    "no message path": Drift("msg_paths: expected", "message_signing", settings={"msg_paths": []}),
    "logging off": Drift("never_log: expected off", None, settings={"never_log": True}),
    "xpubs shared": Drift("share_xpubs: expected none", None, settings={"share_xpubs": ["any"]}),
    "addresses shared": Drift("share_addrs: expected", None, settings={"share_addrs": ["any"]}),
    "any wallet": changed(4, "wallet: expected 1, running none", None, wallet=None),
    "boot_to_hsm": Drift("boot_to_hsm: expected none", None, settings={"boot_to_hsm": "123456"}),
}
