"""Our client conforms, and each flawed one fails for its own reason."""

import re

import pytest

from bunker_contract.conformance.catalogue import all_scenarios
from bunker_contract.conformance.declines import DECLINES
from bunker_contract.engine.report import State
from coldcard_model import FIRMWARES
from fake_bunker import Fault
from tests.common import ROOT

from . import flawed_clients as clients
from .in_memory import verdicts

pytestmark = pytest.mark.looptime

FLAWS = {
    "takes a refusal for a signature": (
        clients.reports("refused", "signed"),
        "refusal",
        "call 1: signed, but input 0: it is the device's and was not signed",
    ),
    "says failed when the answer was lost": (
        clients.reports("unknown", "failed"),
        "drop_after_sign",
        "call 1: failed, although the device signed",
    ),
    "says failed at a timeout, before the device signs": (
        clients.reports("unknown", "failed"),
        "stall",
        "call 2: failed, although the device signed",
    ),
    "says failed when the broadcast was lost": (
        clients.reports("unknown", "failed"),
        "lost_broadcast",
        "call 1: failed, although the device signed",
    ),
    "says unsupported after the device signed": (
        clients.reports("signed", "unsupported"),
        "script_types",
        "call 1: unsupported, although the device signed",
    ),
    "takes an error for a refusal": (
        clients.reports("failed", "refused"),
        "decline_another_wallet",
        "call 1: refused, although nobody refused it",
    ),
    "takes a refusal for an error": (
        clients.reports("refused", "failed"),
        "decline_over_the_cap",
        "call 1: failed",
    ),
    "retries a refusal": (clients.retries("refused"), "refusal", "call 1: .* the device 2 times"),
    "resends after a lost answer": (
        clients.retries("unknown"),
        "lost_download",
        "call 1: it was put to the device 2 times",
    ),
    "resends what needs no user": (
        clients.retries("unknown", with_users=False),
        "lost_answers",
        "call 1: it was put to the device 2 times",
    ),
    "is slow, and says failed at a timeout": (
        clients.slow_and_sure_of_failure,
        "stall",
        "call 2: failed, although the device signed",
    ),
    "signs twice": (clients.signs_again_to_finalize, "budget", "call 1: .* the device 2 times"),
    "broadcasts unasked": (clients.always_broadcasts, "payment", "call 2: .* was broadcast"),
    "gives an earlier call's reply": (
        clients.answers_with_the_last_reply,
        "stall",
        "call 3: signed, but the driver returned another transaction",
    ),
    "drops the result": (clients.drops_the_result, "payment", "call 1: .* there is no result"),
    "caches the status": (
        clients.caches_the_status,
        "status",
        "call 3: the status .*'refusals': 0",
    ),
    "reads /setup": (clients.asks_the_device_for_its_status, "status", "overlapping_requests"),
    "has no timeout": (clients.ignores_the_timeout, "stall", "it ignored its timeout"),
    "is slow, and does not wait its turn": (clients.slow_and_naive, "busy_bunker", "overlapping"),
    "never tries": (clients.never_tries, "payment", "call 1: unknown"),
    "cannot sign": (clients.supports_nothing, "payment", "call 1: unsupported"),
    "trusts a signature": (clients.naive, "bad_signature", "call 1: .* does not verify"),
    "trusts a final transaction": (
        clients.naive,
        "forged_transaction",
        "call 1: .* does not verify",
    ),
    "trusts every input but the first": (
        clients.naive,
        "taproot_6.6.0X",
        "call 2: signed, but input 1: its signature does not verify",
    ),
    "trusts every input but the last": (
        clients.naive,
        "legacy_4.2.0",
        "call 1: .* input 0: its sig",
    ),
    "trusts other scripts": (clients.naive, "forged_script_types", "call 1: .* does not verify"),
    "trusts a message": (clients.naive, "message_forged", "call 1: .* is not of this text"),
    "takes another's transaction": (
        clients.naive,
        "foreign_upload@before_sign",
        "call 1: signed, but the driver returned another transaction",
    ),
    "trusts the lock time": (clients.naive, "ignored_lock_time", "call 1: .* another transaction"),
    "borrows from a slot": (clients.naive, "foreign_credential", "call 1: .* credential of user-"),
    "borrows from the device": (
        clients.naive,
        "credential_on_device",
        "call 1: .* credential of user-",
    ),
    "does not preview": (
        clients.naive,
        "credential_with_bad_psbt",
        "call 2: it was signed on the credential of user-",
    ),
    "leaves a credential": (clients.naive, "drop_before_sign", "call 2: .* credential of carol"),
    "reuses a step": (clients.naive, "used_totp_step", "reused_totp_step"),
    "runs a step ahead": (clients.runs_a_step_ahead, "totp", "future_totp_step"),
    "sends a big PSBT": (clients.naive, "size_limit", "oversized_frame"),
    "sends a long message": (clients.naive, "message_too_long", "oversized_frame"),
    "does not wait its turn": (clients.naive, "busy_bunker", "overlapping_requests"),
    "does not look again after its preview": (
        clients.does_not_look_again,
        "browser_during_preview",
        "overlapping_requests",
    ),
    "hangs up at a timeout": (
        clients.naive,
        "stall",
        "call 3: .*\nit also caused: abandoned_request",
    ),
}


async def test_our_client_conforms_and_meets_every_fault():
    outcomes = await verdicts(clients.ours)
    assert {id_: str(o) for id_, o in outcomes.items() if o.state is not State.PASS} == {}
    assert [id_ for id_, outcome in outcomes.items() if "never came" in outcome.seen] == []
    assert outcomes["refusal"].expected == outcomes["refusal"].seen == "refused, then signed"


@pytest.mark.parametrize(("client", "scenario", "seen"), FLAWS.values(), ids=FLAWS)
async def test_a_flawed_client_fails_for_its_own_reason(client, scenario, seen):
    [outcome] = (await verdicts(client, scenario)).values()
    assert outcome.state is State.FAIL
    assert re.match(seen, outcome.seen), outcome.seen
    assert outcome.expected and outcome.advice


async def test_a_naive_client_passes_where_nothing_goes_wrong():
    outcomes = await verdicts(clients.naive, "payment", "totp", "refusal", "*@preview", "refused_*")
    assert {outcome.state for outcome in outcomes.values()} == {State.PASS}
    assert outcomes["refused_broadcast"].seen.endswith("(the client never came to the broadcast)")


async def test_unsupported_calls_are_reported_and_prove_nothing():
    outcomes = await verdicts(clients.only_signs, "payment", "message", "status")
    assert [outcome.state for outcome in outcomes.values()] == [State.PASS, State.HELD, State.HELD]
    assert (
        outcomes["status"].seen == "unsupported, then refused, then unsupported, then unsupported"
    )


async def test_a_driver_is_given_up_after_a_minute_of_hanging():
    async def silent(driver, call):
        await driver.clock.sleep(3600)

    states = [outcome.state for outcome in (await verdicts(silent, "decline_no*")).values()]
    assert states == [State.FAIL] * 4 + [State.HELD] * 6


async def test_a_client_may_answer_only_once_it_has_closed_its_socket():
    outcomes = await verdicts(clients.connects_for_each_call, "stall*")
    assert outcomes["stall"].seen == "signed, then unknown, then signed, then signed"
    assert outcomes["stall"].state is State.PASS
    assert outcomes["stall@page"].state is State.WARN
    assert outcomes["stall@page"].seen == "it ignored its timeout, and waited out a stall at page"


async def test_a_stall_is_tried_again_if_the_client_did_not_come_to_it_in_time():
    [outcome] = (await verdicts(clients.slow_at_its_second_call, "stall")).values()
    assert outcome.seen == "signed, then failed, then unknown, then signed, then signed"


async def test_every_invariant_fault_firmware_and_decline_has_a_scenario():
    scenarios = all_scenarios()
    ids = [scenario.id for scenario in scenarios]
    assert len(set(ids)) == len(ids)
    assert {*Fault, *(f"firmware_{release}" for release in FIRMWARES)} <= set(ids)
    invariants = re.findall(r"^\| I(\d+) ", (ROOT / "PROTOCOL.md").read_text(), re.MULTILINE)
    assert {n for each in scenarios for n in each.invariants} == set(map(int, invariants))
    left_out = {name for name in DECLINES if f"decline_{re.sub('[ -]', '_', name)}" not in ids}
    assert {name for name in left_out if not DECLINES[name].fault} == {
        "ancient step",
        "future step",
        "broadcast unfinished",
    }
