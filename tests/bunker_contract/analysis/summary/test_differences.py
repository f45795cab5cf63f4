"""Naming what differs between two policies."""

import pytest

from bunker_contract.analysis.summary.differences import differences
from bunker_contract.analysis.summary.reader import read_status
from coldcard_model import summarise
from tests.coldcard_model.policies import MK3, MK4, load
from tests.common import PAYEES

BIG = {"users": ["alice"], "max_amount": 100_000}
SMALL = {"max_amount": 1_000}
LISTED = {"whitelist": PAYEES[:2]}


@pytest.mark.parametrize(
    ("expected", "running", "lines"),
    [
        ([BIG, SMALL], [BIG, SMALL], []),
        (
            [BIG, SMALL],
            [SMALL, BIG],
            [
                "rule #1 is out of order: it runs as rule #2",
                "rule #2 is out of order: it runs as rule #1",
            ],
        ),
        ([SMALL, BIG], [BIG], ["rule #1 is missing: Up to 1000 sats per txn will be approved"]),
        (
            [SMALL],
            [SMALL, SMALL],
            ["rule #2 on the device is not expected: Up to 1000 sats per txn will be approved"],
        ),
        (
            [BIG, SMALL],
            [{"max_amount": 200_000, "local_conf": True}, SMALL],
            [
                "rule #1 max_amount: expected 100,000, running 200,000",
                "rule #1 users: expected alice, running none",
                "rule #1 min_users: expected 1, running 0",
                "rule #1 local_conf: expected off, running on",
            ],
        ),
        (
            [LISTED],
            [{"whitelist": PAYEES[1:]}],
            [
                f"rule #1 whitelist: {PAYEES[2]} was added",
                f"rule #1 whitelist: {PAYEES[0]} was removed",
            ],
        ),
        ([LISTED | {"whitelist_opts": {}}], [LISTED], []),
        (
            [LISTED],
            [LISTED | {"whitelist_opts": {"mode": "ATTEST"}}],
            ["rule #1 whitelist_opts: expected none, running ATTEST with allow_zeroval_outs off"],
        ),
        (
            [{"min_pct_self_transfer": 99.5}],
            [{"min_pct_self_transfer": 99.49}],
            ["rule #1 min_pct_self_transfer: expected 99.5, running 99.49"],
        ),
        (
            [{"min_pct_self_transfer": 0.002}],
            [{}],
            ["rule #1 min_pct_self_transfer: expected 0.001, running none"],
        ),
    ],
)
def test_rules(expected, running, lines):
    assert differences(load(*expected), load(*running)) == lines


def test_settings_without_their_secrets():
    expected = load(boot_to_hsm="765432", period=5, set_sl="x" * 16, allow_sl=13)
    assert differences(expected, load(boot_to_hsm="000000", period=5)) == []
    assert differences(expected, load(warnings_ok=True)) == [
        "period: expected 5, running none",
        "warnings_ok: expected off, running on",
        "boot_to_hsm: expected on, running none",
    ]


def test_the_spelling_of_a_path_is_no_difference():
    assert differences(load(msg_paths=["m/1h"]), load(msg_paths=["m/1'"], firmware=MK3)) == []


def test_a_share_that_the_two_widths_round_apart_is_no_difference():
    rules = [{"min_pct_self_transfer": (9905 + 10 * step) / 1000} for step in range(40)]
    widths = [load(*rules, firmware=each) for each in (MK4, MK4.on_hardware())]
    assert summarise(widths[0], "BTC") != summarise(widths[1], "BTC")
    for running in widths:
        shown = read_status(summarise(running, "BTC"), "another hash").policy
        assert [differences(expected, shown) for expected in widths] == [[], []]
