"""Polls, cables, power, restarts and logins. The evidence for these is the two projects' source."""

import asyncio
import json

import pytest

from bunker_contract import loopback
from bunker_contract.recordings.browser import settle
from ckbunker_client import Cause, Code, ConnectError
from ckbunker_client.wire import frames
from fake_bunker import TWO_TIER, FakeBunker, NotModelled
from tests.common import ANYTHING, MESSAGE_PATH, offer_code, submit, upload, with_browser


def shown(bunker):
    return bunker.state()["status"]


async def test_the_status_is_stale_until_the_poll():
    async with loopback() as pair:
        await pair.client.sign_message("hello", MESSAGE_PATH)
        pair.bunker.advance(14)
        assert shown(pair.bunker)["hsm"]["approvals"] == 0
        pair.bunker.advance(1)
        assert shown(pair.bunker)["hsm"]["approvals"] == 1


def test_a_lost_device_is_noticed_at_the_poll_and_retried_every_ten_seconds():
    bunker = FakeBunker()
    bunker.unplug()
    assert shown(bunker)["connected"]
    bunker.advance(15)
    assert not shown(bunker)["connected"]
    bunker.plug()
    bunker.advance(9)
    assert not shown(bunker)["connected"]
    bunker.advance(1)
    assert (shown(bunker)["connected"], bunker.device.hsm.locker_reads) == (True, 2)


def test_a_device_lost_between_polls_is_not_retried_before_the_next():
    bunker = FakeBunker(poll_seconds=60)
    bunker.unplug()
    bunker.plug()
    bunker.advance(59)
    assert not shown(bunker)["connected"]
    bunker.advance(1)
    assert shown(bunker)["connected"]


async def test_an_upload_does_not_notice_an_unplug():
    async with with_browser() as (pair, tab):
        pair.bunker.unplug()
        assert (await submit(tab, pair.psbt(1)))[0]["html"] == "[Errno 111] Connection refused"
        assert shown(pair.bunker)["connected"]


async def test_a_reboot_resets_the_counters_drops_a_zero_cap_and_keeps_used_steps():
    async with loopback(policy=TWO_TIER | {"rules": [{"max_amount": 0}]}) as pair:
        before = await pair.client.status()
        assert (
            await pair.client.submit_psbt(pair.psbt(1), auth=pair.credential())
        ).rule_reasons == {1: "amount exceeded"}
        pair.bunker.reboot()
        after = await pair.client.status()
        assert (after.hsm.refusals, after.hsm.policy_hash == before.hsm.policy_hash) == (0, False)
        assert await pair.client.submit_psbt(pair.psbt(10**9))
        used = Code("alice", pair.bunker.code(), step=pair.bunker.totp_step)
        replayed = await pair.client.submit_psbt(pair.psbt(1), auth=used)
        assert replayed.auth_failures == {"alice": "replay"}


async def test_after_a_reboot_the_policy_waits_for_a_person():
    async with loopback() as pair:
        pair.bunker.reboot(approve=False)
        assert (await pair.client.status()).hsm.approval_wait
        assert (await pair.client.submit_psbt(pair.psbt(1))).cause is Cause.BUSY
        pair.bunker.approve()
        assert await pair.client.submit_psbt(pair.psbt(1))


def test_boot_to_hsm_starts_with_the_budgets_spent_and_lets_its_code_out_for_a_minute():
    bunker = FakeBunker(policy=TWO_TIER | {"boot_to_hsm": "123456"})
    bunker.reboot(approve=False)
    assert shown(bunker)["hsm"]["has_spent"] == [500_000, 50_000]
    bunker.advance(60)
    bunker.local_code("123456")
    assert bunker.device.hsm
    bunker.reboot()
    bunker.local_code("123456")
    assert not bunker.device.hsm


async def test_the_hundredth_refusal_shuts_the_device_down_until_a_reboot():
    async with loopback() as pair:
        pair.bunker.device.hsm.refusals = 99
        assert (await pair.client.submit_psbt(pair.psbt(20_000))).cause is Cause.POLICY
        assert (await pair.client.submit_psbt(pair.psbt(1))).cause is Cause.DEVICE_MISSING
        pair.bunker.reboot()
        assert await pair.client.submit_psbt(pair.psbt(1))


async def test_restarts_use_up_the_locker_and_then_the_server_exits():
    async with loopback() as pair:
        for _ in range(12):
            pair.bunker.restart_bunker()
        assert (await pair.client.status()).sl_loaded
        pair.bunker.restart_bunker()
        assert pair.bunker.state()["exited"] == "Coldcard Error: consumed"
        with pytest.raises(ConnectError, match="connection_lost"):
            await pair.client.status()
        pair.bunker.reboot()
        pair.bunker.restart_bunker()
        assert await pair.client.submit_psbt(pair.psbt(1))


@pytest.mark.parametrize(
    ("setup", "reason"),
    [
        ({"policy": {"rules": [{}]}}, "not allowed"),
        ({"hsm_commands": False}, "HSM commands disabled"),
    ],
)
def test_the_server_cannot_start_with_this_device(setup, reason):
    bunker = FakeBunker(**setup)
    assert bunker.state()["exited"] is None
    bunker.restart_bunker()
    assert bunker.state()["exited"] == f"Coldcard Error: {reason}"


async def test_with_hsm_commands_disabled_users_cannot_be_made():
    async with with_browser(policy=None) as (pair, tab):
        pair.bunker.hsm_commands(False)
        assert (await tab.act("create_user", "erin", "give_pw", "pw"))[0][
            "html"
        ] == "Coldcard Error: HSM commands disabled"
        assert (await tab.request("GET /setup"))["code"] == 500


async def test_an_upload_while_credentials_are_passed_on_is_what_gets_signed():
    async with loopback() as pair:
        pair.bunker.inject("foreign_upload", at="before_sign")
        result = await pair.client.submit_psbt(pair.psbt(20_000), auth=pair.credential())
        assert (result.cause, pair.bunker.device.hsm.spent) == (Cause.WRONG_TRANSACTION, [1, 0])


async def test_a_very_long_message_is_taken_for_a_lost_device():
    async with with_browser() as (pair, tab):
        assert (await tab.act("sign_message", "x" * 3000, "m", "segwit"))[1][
            "html"
        ] == "MissingColdcard"
        assert not shown(pair.bunker)["connected"]


async def test_the_audit_log_is_what_the_card_would_hold():
    async with loopback() as pair:
        await pair.client.submit_psbt(psbt := pair.psbt(20_000), auth=pair.credential())
        await pair.client.sign_message("hello", "m/1")
        payment, message = pair.bunker.device.audit_log
        assert payment.path == f"psbt/{json.loads(frames.upload(psbt))['args'][1][-16:]}.log"
        assert "-vvv-\nSending 0.00020000 XTN" in payment.text
        assert payment.text.endswith("codes: alice\n\nAPPROVED: Acceptable by rule #1\n\n===\n\n")
        assert "REFUSED: Message signing not enabled for that path" in message.text
        pair.bunker.reset({"policy": ANYTHING | {"never_log": True}})
        await settle()
        assert await pair.client.submit_psbt(pair.psbt(1))
        assert pair.bunker.device.audit_log == []


async def log_in(pair, tab, password="test1234", captcha=None, **headers):
    await tab.request("GET /login")
    await tab.request("GET /captcha")
    form = {"password": password, "captcha": captcha or pair.bunker.captcha.upper()}
    async with tab.http.post(
        "/login", data=form, allow_redirects=False, headers=headers
    ) as response:
        return response.headers["Location"]


async def test_a_login_needs_both_answers_and_returns_to_the_page_asked_for():
    async with with_browser(mode="login") as (pair, tab):
        assert await log_in(pair, tab, password="wrong") == "/login"
        assert await log_in(pair, tab, captcha="wrong") == "/login"
        assert await log_in(pair, tab, Referer="/login?u=tools") == "tools"
        assert (await tab.request("GET /"))["has_ws_url"]
        await tab.request("GET /logout")
        assert (await tab.request("GET /"))["location"] == "/login"


async def test_the_form_says_once_that_a_login_failed():
    async def form():
        async with tab.http.get("/login") as response:
            return await response.text()

    async with with_browser(mode="login") as (pair, tab):
        assert "was wrong" not in await form()
        await log_in(pair, tab, password="wrong")
        assert "The password or the captcha was wrong" in await form()
        assert "was wrong" not in await form()


async def test_the_right_local_code_can_be_typed_while_the_client_waits_in_confirm():
    async with loopback(policy={"rules": [{"local_conf": True}]}) as pair:
        for _ in range(2):
            psbt = pair.psbt(1)
            assert await pair.client.submit_psbt(psbt, confirm=lambda _: pair.bunker.local_code())
        assert (await pair.client.submit_psbt(pair.psbt(1))).cause is Cause.POLICY


async def test_a_login_idles_out_after_ten_minutes():
    async with with_browser(mode="login") as (pair, tab):
        await log_in(pair, tab)
        for seconds, code in (600, 200), (600, 200), (601, 302):
            pair.bunker.advance(seconds)
            assert (await tab.request("GET /"))["code"] == code


async def test_a_visit_to_admin_bars_the_login():
    async with with_browser(mode="login") as (pair, tab):
        await tab.request("GET /admin")
        assert await log_in(pair, tab) == "/login"


async def test_a_new_password_and_logging_everyone_out():
    async with with_browser(mode="login") as (pair, tab):
        await log_in(pair, tab)
        await tab.act(
            "new_bunker_config", json.dumps({"master_pw": "new password", "tor_enabled": False})
        )
        assert await tab.act("logout_everyone") == [{"redirect": "/logout"}]
        assert await log_in(pair, tab) == "/login"
        pair.bunker.restart_bunker()
        assert await log_in(pair, tab, "new password") == "/"


async def test_tor_says_that_it_is_not_modelled():
    async with with_browser() as (pair, tab):
        assert (await tab.act("pick_onion_addr"))[0]["html"] == "fake-bunker does not model Tor"
        assert isinstance(pair.bunker.errors.pop(), NotModelled)


async def test_an_unplug_ends_the_wait_for_a_person():
    async with loopback(policy=None) as pair:
        call = asyncio.create_task(pair.client.submit_psbt(pair.psbt(1)))
        await settle()
        assert pair.bunker.state()["waiting_for_approval"] == "transaction"
        pair.bunker.unplug()
        assert (await call).cause is Cause.DEVICE_MISSING


async def test_two_fakes_never_meet():
    async with with_browser() as (one, tab), loopback() as other:
        await offer_code(one, tab)
        await upload(tab, one.psbt(1))
        status = await other.client.status()
        assert (status.waiting_users, status.psbt_hash) == ([], None)
