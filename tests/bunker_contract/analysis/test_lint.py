"""Each trap is found, and a sound policy has none."""

import pytest

from bunker_contract.analysis import lint_policy
from coldcard_model import PolicyError
from fake_bunker import TWO_TIER
from tests.common import PAYEES

TAPROOT = "tb1p0mmfkl70wtvnvwp8jht32r98zz57qgy8nzgamn7z2ap05hqn7atsj3g4u3"
LIMITED = {"max_amount": 5_000, "per_period": 9_000}
LISTING = LIMITED | {"whitelist": PAYEES[:1]}


@pytest.mark.parametrize(
    ("change", "codes"),
    [
        ({}, []),
        ({"rules": [LIMITED, LIMITED]}, []),
        ({"rules": [{"users": ["alice", "bob"]}, {"users": ["alice"]}]}, []),
        ({"rules": [{"users": ["alice"]}, {"users": ["alice", "bob"]}]}, ["shadowed"]),
        ({"rules": [LIMITED, LIMITED | {"users": ["alice"]}]}, ["shadowed"]),
        ({"rules": [{"max_amount": 0}]}, ["zero-cap"]),
        ({"rules": [{}]}, ["unlimited"]),
        ({"rules": [{"max_amount": 5_000}]}, ["no-period-limit"]),
        (
            {"rules": [LIMITED | {"whitelist": [address]} for address in PAYEES[:2]]},
            ["split-whitelist"],
        ),
        (
            {"rules": [LIMITED | {"whitelist": ["bc1q0n7ckr4e3txt56n4z2jvuesj0t4gzz2lquwmn4"]}]},
            ["other-chain"],
        ),
        ({"rules": [{"users": ["a", "_bob", "x" * 16, "x" * 17]}]}, ["impossible-user"] * 3),
        ({"notes": "Zürich"}, ["not-ascii"]),
        ({"rules": [{"users": ["zoë"]}]}, ["not-ascii"]),
        ({"notes": "Zürich", "priv_over_ux": True}, []),
        ({"warnings_ok": "false"}, ["string-flag"]),
        ({"set_sl": None, "allow_sl": None}, ["no-allow-sl"]),
        ({"boot_to_hsm": "xyzzy"}, ["boot-to-hsm"]),
        ({"rules": [{"max_amount": 1.0, "per_period": 2}]}, ["amount-in-btc"] * 2),
        ({"rules": [{"per_period": 545}]}, ["amount-in-btc"]),
        ({"rules": [{"per_period": 546}]}, []),
        ({"rules": [{"min_pct_self_transfer": 99}]}, ["self-transfer"]),
        ({"rules": [LIMITED | {"min_pct_self_transfer": 99}]}, []),
        ({"rules": [LIMITED | {"min_pct_self_transfer": 0.99}]}, ["share-as-fraction"]),
        ({"rules": [LISTING | {"whitelist_opts": {"mod": "ATTEST"}}]}, ["ignored-key"]),
    ],
)
def test_traps(change, codes):
    assert [each.code for each in lint_policy(TWO_TIER | change).findings] == codes


MK3_GAPS = ["duplicate-inputs", "legacy-inputs", "unchecked-change"]


@pytest.mark.parametrize(
    ("firmware", "change", "codes"),
    [
        ("4.2.0", {}, MK3_GAPS),
        ("4.2.0", {"rules": []}, []),
        ("4.2.0", {"rules": [{"max_amount": 0}]}, MK3_GAPS),
        ("4.2.0", {"priv_over_ux": True}, ["no-policy-hash", *MK3_GAPS]),
        ("4.2.0", {"rules": [LIMITED | {"whitelist": [TAPROOT]}]}, ["cannot-pay", *MK3_GAPS]),
        (
            "4.2.0",
            {"rules": [LIMITED | {"whitelist": [TAPROOT]}], "warnings_ok": True},
            ["cannot-pay", *MK3_GAPS],
        ),
        (
            "4.2.0",
            {"rules": [LIMITED | {"whitelist": [PAYEES[0].upper()]}]},
            ["cannot-pay", *MK3_GAPS],
        ),
        ("5.4.5", {}, ["duplicate-inputs", "legacy-inputs"]),
        ("5.6.1", {"rules": [LIMITED | {"whitelist": [TAPROOT]}], "warnings_ok": True}, []),
        ("5.6.1", {"share_addrs": ["msas"]}, ["refused-key"]),
        ("6.6.0X", {"share_addrs": ["p2sh"]}, ["refused-key", "legacy-inputs"]),
        ("6.6.0X", {"warnings_ok": True}, ["legacy-inputs", "sighash-single"]),
    ],
)
def test_what_a_firmware_lacks(firmware, change, codes):
    findings = lint_policy(TWO_TIER | change, firmware=firmware).findings
    assert [each.code for each in findings] == codes


def test_every_key_that_a_firmware_would_refuse_is_named():
    rules = [
        LISTING | {"whitelist_opts": {}},
        LIMITED | {"min_pct_self_transfer": 9, "patterns": []},
    ]
    findings = lint_policy(TWO_TIER | {"rules": rules}, firmware="4.2.0").findings
    assert [each.text.split(",")[0] for each in findings if each.code == "refused-key"] == [
        "rule #1 has whitelist_opts",
        "rule #2 has min_pct_self_transfer",
        "rule #2 has patterns",
    ]


def test_a_policy_that_no_firmware_loads_is_an_error():
    with pytest.raises(PolicyError, match="Unknown item: max_amont"):
        lint_policy({"rules": [{"max_amont": 1}]})


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"min_pct_self_transfer": 99}, "lets 1% of the coins go with each self-transfer"),
        ({"min_pct_self_transfer": 100}, "asks that everything returns"),
        ({"whitelist": PAYEES}, "everything can go, to its listed addresses"),
        ({"whitelist": PAYEES, "min_pct_self_transfer": 95}, "drained, to its listed addresses"),
        ({"patterns": ["EQ_OUT_AMOUNTS"]}, "everything can go, in transactions of its pattern"),
    ],
)
def test_a_rule_without_a_cap_is_described_as_it_is(rule, words):
    (finding,) = lint_policy(TWO_TIER | {"rules": [rule]}).findings
    assert words in finding.text
