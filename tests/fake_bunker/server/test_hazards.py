"""Each hazard is found although it did no harm, and its harmless neighbour is not."""

import json
import re
from asyncio import gather, sleep
from socket import SHUT_WR

import pytest
from aiohttp import ClientSession, CookieJar

from bunker_contract import loopback
from fake_bunker import TWO_TIER, FakeBunker, Fault, Hazard, HazardId, User
from fake_bunker.app import serve
from tests.common import ANYTHING, MESSAGE_PATH

from .tabs import PREVIEW, SIGNED, act, code, connected, hazard_ids, pay, submit, upload, with_tabs

pytestmark = pytest.mark.looptime

BLANK = act("auth_offer_guess", 0, 0, "")
SECONDS = {Fault.STALL: 5}


def shown(hazard):
    return [entry.text.split(" [")[0] for entry in hazard.frames]


# Overlap


async def test_two_payments_at_once_on_a_fake_that_takes_no_time():
    async with with_tabs(2) as (bunker, a, b):
        answers = await gather(a.ask(*pay(bunker.psbt(1))), b.ask(*pay(bunker.psbt(2))))
        assert answers == [SIGNED, SIGNED]
        [hazard] = bunker.hazards
    assert (hazard.id, shown(hazard)) == ("overlapping_requests", ["submit_psbt", "upload_psbt"])
    assert str(hazard).startswith("overlapping_requests: ") and hazard.advice in str(hazard)
    assert json.loads(json.dumps(hazard.public()))["frames"][1]["connection"] == 2


async def test_a_payment_that_arrives_while_the_device_works():
    async with with_tabs(2) as (bunker, a, b):
        await a.send(*pay(bunker.psbt(1)))
        while not bunker.device.hsm.approvals:
            await sleep(0)
        await b.ask(*pay(bunker.psbt(2)))
        assert hazard_ids(bunker) == ["overlapping_requests"]


@pytest.mark.parametrize(("page", "found"), [("/setup", 1), ("/bunker", 1), ("/", 0)])
async def test_a_page_that_asks_the_device_during_a_payment(page, found):
    async with with_tabs(2, latency=True) as (bunker, a, b):
        await gather(a.ask(*pay(bunker.psbt(1))), b.get(page, after=0.1))
        assert (connected(bunker), hazard_ids(bunker)) == (True, ["overlapping_requests"] * found)


async def test_an_upload_between_anothers_upload_and_submission():
    async with with_tabs(2) as (bunker, a, b):
        await a.ask(upload(psbt := bunker.psbt(1)))
        await b.ask(*pay(bunker.psbt(2)))
        await a.ask(submit(psbt))
        [hazard] = bunker.hazards
        assert shown(hazard) == ["upload_psbt", "upload_psbt", "submit_psbt"]


@pytest.mark.parametrize("latency", [False, True])
async def test_taking_turns_and_pipelining_on_one_socket_are_no_overlap(latency):
    async with with_tabs(2, latency=latency) as (bunker, a, b):
        for tab in a, b, a:
            await tab.ask(*pay(bunker.psbt(1), PREVIEW), *pay(bunker.psbt(2)))
            await gather(a.get("/setup"), b.get("/setup"))
        assert (bunker.hazards, bunker.device.hsm.approvals) == ([], 6)


# Closing


async def test_a_socket_closed_right_after_its_request():
    async with with_tabs(1) as (bunker, tab):
        await tab.send(*pay(bunker.psbt(1)))
        await (await tab.browser.socket()).close()
        [hazard] = bunker.hazards
        assert (hazard.id, shown(hazard)) == ("abandoned_request", ["submit_psbt", "by the client"])


@pytest.mark.looptime(False)
async def test_a_tcp_socket_closed_while_a_device_that_takes_no_time_works():
    bunker = FakeBunker()
    sign = bunker.device.sign_psbt

    def close_and_sign(*args, **options):
        socket.get_extra_info("socket").shutdown(SHUT_WR)
        return sign(*args, **options)

    bunker.device.sign_psbt = close_and_sign
    async with serve(bunker) as url, ClientSession(url, cookie_jar=CookieJar(unsafe=True)) as http:
        async with http.get("/") as page:
            socket = await http.ws_connect(re.search('/websocket/[^"]+', await page.text())[0])
        for frame in pay(bunker.psbt(1)):
            await socket.send_json(frame)
        async for _ in socket:
            pass
    assert hazard_ids(bunker) == ["abandoned_request"]


@pytest.mark.parametrize(("patience", "found"), [(9, ["abandoned_request"]), (10.1, [])])
async def test_a_client_may_give_up_on_a_request_that_is_stuck(patience, found):
    async with with_tabs(1) as (bunker, tab):
        bunker.inject("stall")
        await tab.send(*pay(bunker.psbt(1)))
        await tab.cut(after=patience)
        await sleep(1)
        assert hazard_ids(bunker) == found


async def test_closing_after_the_result_or_being_cut_off_is_not_abandoning():
    async with with_tabs(2, latency=True) as (bunker, a, b):
        await a.send(*pay(bunker.psbt(1)))
        async for message in await a.browser.socket():
            if "local_download" in message.data:
                await a.cut()
        bunker.inject("drop_after_sign", at="before_sign")
        await b.ask(*pay(bunker.psbt(2)), after=1)
        await sleep(1)
        assert (bunker.hazards, bunker.device.hsm.approvals) == ([], 2)


# Credentials


async def strand(bunker, tab, place):
    if place == "slot":
        await tab.ask(upload(bunker.psbt(1)), code(bunker), submit(b"another"))
    else:
        await tab.ask(*pay(bunker.psbt(1, flaw="other_wallet"), code(bunker)))


@pytest.mark.parametrize("place", ["slot", "device"])
async def test_a_credential_that_outlasts_its_request_stays_listed_once_a_payment_met_it(place):
    async with with_tabs(1) as (bunker, tab):
        await strand(bunker, tab, place)
        [hazard] = bunker.hazards
        assert shown(hazard) == ["auth_offer_guess", "submit_psbt"]
        assert bunker.code() not in str(hazard)
        assert await tab.ask(*pay(bunker.psbt(20_000))) == SIGNED
        assert (bunker.waiting_credentials, hazard_ids(bunker)) == ([], ["credential_left_behind"])


@pytest.mark.parametrize("way", ["blank", "self-transfer", "spoil"])
async def test_a_credential_that_is_taken_back_is_no_hazard(way):
    async with with_tabs(1) as (bunker, tab):
        await strand(bunker, tab, "slot" if way == "blank" else "device")
        frames = {
            "blank": [BLANK],
            "self-transfer": pay(bunker.psbt(0)),
            "spoil": pay(b"psbt\xff", act("auth_offer_guess", 0, 1, "000000")),
        }
        await tab.ask(*frames[way])
        assert bunker.hazards == []


@pytest.mark.parametrize("place", ["slot", "device"])
async def test_a_new_code_on_top_of_a_forgotten_one_does_not_hide_it(place):
    async with with_tabs(1) as (bunker, tab):
        await strand(bunker, tab, place)
        bunker.advance(30)
        await strand(bunker, tab, place)
        assert hazard_ids(bunker) == ["credential_left_behind"]
        bunker.advance(30)
        assert await tab.ask(*pay(bunker.psbt(20_000), code(bunker))) == SIGNED
        assert hazard_ids(bunker) == ["credential_left_behind"]


async def test_a_password_in_a_slot_is_left_behind_when_its_socket_closes():
    async with with_tabs(1, users={"alice": User("password", "secret")}) as (bunker, tab):
        await tab.ask(act("auth_offer_guess", 0, 0, "secret"))
        assert bunker.hazards == []
        await tab.cut()
        await sleep(1)
        assert hazard_ids(bunker) == ["credential_left_behind"]


@pytest.mark.parametrize(("same", "found"), [(True, []), (False, ["credential_left_behind"])])
async def test_a_person_may_type_a_code_for_the_psbt_that_another_submits(same, found):
    async with with_tabs(2) as (bunker, payer, alice):
        await payer.ask(upload(psbt := bunker.psbt(20_000)))
        await alice.ask(code(bunker))
        assert await payer.ask(*pay(psbt if same else bunker.psbt(30_000))) == SIGNED
        assert hazard_ids(bunker) == found


@pytest.mark.parametrize(
    ("steps", "found"),
    [
        ([-1, 0], []),
        ([1], ["future_totp_step"]),
        ([0, 0], ["reused_totp_step"]),
        ([0, -1], ["reused_totp_step"]),
    ],
)
async def test_totp_steps(steps, found):
    async with with_tabs(1) as (bunker, tab):
        for step in steps:
            await tab.ask(*pay(bunker.psbt(20_000), code(bunker, bunker.totp_step + step)))
        assert hazard_ids(bunker) == found


async def test_an_hotp_user_has_no_steps():
    async with with_tabs(1, users={"alice": User("hotp", "JBSWY3DPEHPK3PXP")}) as (bunker, tab):
        offer = act("auth_offer_guess", 0, bunker.totp_step + 9, bunker.code())
        assert (await tab.ask(*pay(bunker.psbt(20_000), offer)), bunker.hazards) == (SIGNED, [])


# Frames


@pytest.mark.parametrize(
    ("frame", "found"),
    [
        ('{"_ping": 1}'.ljust(19_999), []),
        ('{"_ping": 1}'.ljust(20_000), ["oversized_frame"]),
        (json.dumps(act("sign_message", "x" * 2044, "m", "classic")), ["oversized_frame"]),
        (" " * (5 << 20), ["oversized_frame"]),
        ("hello", ["junk_frame"]),
        (b"{}", ["junk_frame"]),
    ],
    ids=["longest", "too long", "long message", "huge", "text", "binary"],
)
async def test_frames_that_the_bunker_cannot_take(frame, found):
    async with with_tabs(1) as (bunker, tab):
        await tab.browser.send(frame)
        await sleep(0.1)
        assert hazard_ids(bunker) == found


# Sending again


@pytest.mark.parametrize(
    "fault", ["drop_before_sign", "drop_after_sign", "lost_download", "lost_broadcast"]
)
@pytest.mark.parametrize("same", [True, False])
async def test_the_same_psbt_after_a_lost_answer(fault, same):
    async with with_tabs(2) as (bunker, a, b):
        bunker.inject(fault)
        await a.ask(*pay(psbt := bunker.psbt(1), broadcast=True))
        assert await b.ask(*pay(psbt if same else bunker.psbt(1))) == SIGNED
        assert hazard_ids(bunker) == ["resubmitted_after_lost_answer"] * same


async def test_the_same_psbt_after_an_answer_that_says_it_was_not_signed():
    async with with_tabs(1) as (bunker, tab):
        bunker.inject("foreign_upload")
        assert await tab.ask(*pay(psbt := bunker.psbt(1))) == ["hash mismatch"]
        assert (await tab.ask(*pay(psbt)), bunker.hazards) == (SIGNED, [])


@pytest.mark.parametrize("subject", ["payment", "message"])
async def test_retrying_a_refusal(subject):
    async with with_tabs(1) as (bunker, tab):
        message = [act("sign_message", "hello", "m/1", "classic")]
        frames = pay(bunker.psbt(20_000)) if subject == "payment" else message
        await tab.ask(*frames)
        assert bunker.hazards == []
        await tab.ask(*frames)
        assert hazard_ids(bunker) == ["retried_refusal"]


async def test_sending_again_with_the_user_who_was_missing_is_no_retry():
    async with with_tabs(1) as (bunker, tab):
        await tab.ask(*pay(psbt := bunker.psbt(20_000)))
        assert (await tab.ask(*pay(psbt, code(bunker))), bunker.hazards) == (SIGNED, [])


async def test_a_reset_forgets_them():
    async with with_tabs(1) as (bunker, tab):
        await strand(bunker, tab, "slot")
        await tab.browser.send("junk")
        await sleep(0.1)
        assert len(bunker.state()["hazards"]) == 2
        bunker.reset()
        await sleep(0.1)
        assert (bunker.hazards, bunker.payments, str(bunker.journal)) == ([], [], "")


def test_each_has_a_sentence_of_advice():
    assert len({Hazard(kind, "", ()).advice for kind in HazardId}) == len(HazardId)


# Our own client


@pytest.mark.parametrize("fault", [fault for fault in Fault if fault is not Fault.LATENCY])
@pytest.mark.parametrize("latency", [False, True], ids=["instant", "latency"])
async def test_our_client_causes_none_under_any_fault(fault, latency):
    for point in fault.points if latency else fault.points[:1]:
        async with loopback(policy=TWO_TIER | {"priv_over_ux": latency}) as pair:
            if latency:
                pair.bunker.inject("latency")
            armed = pair.bunker.inject(fault, at=point, times=1, seconds=SECONDS.get(fault))
            for timeout in 2, 60:
                psbt = pair.psbt(20_000)
                auth = pair.credential()
                await pair.client.submit_psbt(
                    psbt, auth=auth, finalize=True, broadcast=True, timeout=timeout
                )
                pair.bunker.advance(30)
            await pair.client.close()
            assert (point, armed.fired, pair.bunker.hazards) == (point, 1, [])


async def test_our_clients_cause_none_side_by_side():
    async with loopback(policy=ANYTHING) as pair:

        async def work():
            async with pair.new_client() as client:
                for _ in range(3):
                    assert await client.submit_psbt(pair.psbt(1))
                    assert await client.sign_message("hello", MESSAGE_PATH)
                    await client.status(fresh=True)
                    await client.status()

        await gather(work(), work(), work())
        assert pair.bunker.hazards == []
