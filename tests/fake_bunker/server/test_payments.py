"""The record of each payment, and a journal that shows as sent only what was."""

import json
from asyncio import sleep

import pytest

from fake_bunker import multisig_setup

from .tabs import PREVIEW, act, code, pay, submit, with_tabs

pytestmark = pytest.mark.looptime


def lines(entries):
    return [(entry.kind, entry.text.split()[0]) for entry in entries]


async def test_a_signed_a_refused_and_a_failed_payment():
    async with with_tabs(1) as (bunker, tab):
        await tab.ask(*pay(psbt := bunker.psbt(20_000), PREVIEW, code(bunker)))
        await tab.ask(*pay(bunker.psbt(30_000)))
        await tab.ask(submit(b"another"))
        signed, refused, failed = bunker.payments
    assert (signed.outcome, signed.sats, signed.rule) == ("signed", 20_000, 1)
    assert (list(signed.users), signed.psbt, signed.result[:5]) == (["alice"], psbt, b"psbt\xff")
    assert lines(signed.frames) == [
        ("in", "upload_psbt"),
        ("in", "preview_psbt"),
        ("in", "auth_offer_guess"),
        ("in", "submit_psbt"),
        ("out", ".js-api-success"),
        ("out", "download"),
    ]
    assert (refused.outcome, refused.sats, refused.signed) == ("refused", 30_000, False)
    assert refused.reason.startswith("Rejected: rule #1: need user(s) confirmation")
    assert (failed.outcome, failed.reason, failed.sats) == ("failed", "hash mismatch", None)
    assert [each.answered for each in (signed, refused, failed)] == [True] * 3
    assert bunker.code() not in json.dumps(signed.public()) + repr(signed)


async def test_a_payment_that_is_approved_and_then_fails_names_its_rule():
    async with with_tabs(1, multisig=[multisig_setup("vault", "p2wsh", 2, 3)]) as (bunker, tab):
        await tab.ask(*pay(bunker.psbt(1_000, wallet="vault"), broadcast=True))
        [payment] = bunker.payments
        assert (payment.outcome, payment.rule, payment.signed) == ("failed", 2, False)


async def test_it_waits_for_the_person_and_follows_an_answer_that_comes_too_late():
    async with with_tabs(1, policy=None) as (bunker, tab):
        await tab.send(*pay(bunker.psbt(1_000)))
        await sleep(1)
        [payment] = bunker.payments
        assert (payment.outcome, payment.sats, payment.signed) == ("waiting", 1_000, False)
        bunker.unplug()
        await sleep(1)
        bunker.approve()
        assert (payment.outcome, payment.signed) == ("failed", True)


@pytest.mark.parametrize(
    ("fault", "ending"),
    [
        ("drop_after_sign", [("withheld", ".js-api-success"), ("withheld", "download")]),
        ("lost_download", [("out", ".js-api-success"), ("withheld", "download")]),
        ("garbled_frame", [("out", ".js-api-success"), ("out", "the")]),
    ],
)
async def test_a_reply_that_a_fault_kept_back_is_not_shown_as_sent(fault, ending):
    async with with_tabs(1) as (bunker, tab):
        bunker.inject(fault)
        await tab.send(*pay(bunker.psbt(1)))
        await sleep(1)
        [payment] = bunker.payments
        replies = [line for line in lines(bunker.journal.entries) if line[0] in ("out", "withheld")]
        assert (replies, payment.signed, payment.answered) == (ending, True, False)
        assert ("fault", fault) in lines(payment.frames)


@pytest.mark.parametrize("point", ["upload", "submit"])
async def test_a_request_that_was_lost_has_a_record_too(point):
    async with with_tabs(1) as (bunker, tab):
        bunker.inject("drop_before_sign", at=point)
        await tab.ask(*pay(bunker.psbt(1)))
        [payment] = bunker.payments
        assert (payment.outcome, payment.reason) == ("failed", "the connection broke")


async def test_a_message_is_no_payment():
    async with with_tabs(1) as (bunker, tab):
        await tab.ask(act("sign_message", "hello", "m/1", "classic"))
        assert bunker.payments == []
