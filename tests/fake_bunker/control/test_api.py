"""The control API."""

import json
from base64 import b64decode
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
import pytest
from embit.transaction import Transaction

from ckbunker_client import Cause, Code
from fake_bunker import EVENTS, FakeBunker, FakeColdcard, app
from fake_bunker.server.journal import KEPT_ENTRIES
from tests.common import ANYTHING, PAYEES, USERS, with_browser


async def call(tab, line, body=None, **headers):
    method, path = line.split()
    async with tab.http.request(method, f"/_fake/{path}", json=body, headers=headers) as response:
        return response.status, await response.json()


async def test_a_psbt_and_a_code_from_the_api_get_signed():
    async with with_browser() as (pair, tab):
        (_, psbt), (_, totp) = (
            await call(tab, "GET psbt?sats=20000&inputs=2"),
            await call(tab, "GET totp?user=alice"),
        )
        assert await pair.client.submit_psbt(
            b64decode(psbt["psbt"]), auth=Code("alice", totp["code"]), finalize=True, broadcast=True
        )
        _, state = await call(tab, "GET state")
        assert (state["device"]["has_spent"], len(state["broadcasts"])) == ([20_000, 0], 1)
        assert "APPROVED" in (await call(tab, "GET audit"))[1][0]["text"]


async def test_an_invalid_reset_names_the_cause_and_keeps_the_old_state():
    async with with_browser() as (pair, tab):
        await pair.client.submit_psbt(pair.psbt(1))
        answer = await call(
            tab, "POST reset", {"device": {"policy": {"rules": [{"per_period": 1}]}}}
        )
        assert answer == (400, {"error": "Needs period to be specified"})
        assert (await pair.client.status()).hsm.approvals == 1
        assert await call(tab, "POST reset", {"device": {"chain": "BTC", "policy": ANYTHING}}) == (
            200,
            {},
        )
        assert ((hsm := (await pair.client.status()).hsm).chain, hsm.approvals) == ("BTC", 0)


@pytest.mark.parametrize(
    ("line", "body", "code", "words"),
    [
        ("POST events/explode", {}, 404, "unknown request POST /_fake/events/explode"),
        ("POST events/advance", {}, 400, "missing required field `seconds`"),
        ("POST events/advance", {"seconds": "soon"}, 400, "Expected `float`, got `str`"),
        ("POST events/advance", {"seconds": -1}, 400, "seconds must be from 0"),
        ("POST events/advance", {"seconds": float("nan")}, 400, "seconds must be from 0"),
        ("POST events/unplug", {"hard": True}, 400, "unknown field `hard`"),
        ("POST events/local_code", {}, 400, "no running rule has local_conf"),
        ("POST events/local_code", {"code": "12"}, 400, "six digits"),
        ("POST reset", [], 400, "Expected `object`"),
        ("POST reset", {"device": {"mnemonic": "no"}}, 400, "not a valid BIP-39"),
        (
            "POST reset",
            {"device": {"users": {"al": {"mode": "totp", "secret": "!"}}}},
            400,
            "user 'al'",
        ),
        ("POST reset", {"device": {"multisig": ["Name: x"]}}, 400, "multisig"),
        ("POST reset", {"bunker": {"mode": "tor"}}, 400, "$.mode"),
        ("POST reset", {"device": {"firmware": "9"}}, 400, "4.2.0, 5.4.5, 5.6.1, 6.6.0X"),
        ("POST fund", {"address": "nowhere", "sats": 1}, 400, "not an address"),
        ("POST payments", {"sats": 1}, 400, "needs the fake on a TCP port"),
        ("POST faults", {"name": "gremlins"}, 400, "unknown fault 'gremlins'"),
        ("POST faults", {"name": "bad_gateway", "at": "download"}, 400, "only at page, upgrade"),
        ("GET totp?user=nobody", None, 400, "no TOTP or HOTP user 'nobody'"),
        ("GET psbt?to=nowhere", None, 400, "'nowhere' is not a Bitcoin address"),
    ],
)
async def test_a_bad_request_says_why(line, body, code, words):
    async with with_browser() as (_, tab):
        status, answer = await call(tab, line, body)
    assert (status, words in answer["error"]) == (code, True), answer


@pytest.mark.parametrize("event", EVENTS)
async def test_every_event_works_outside_the_login(event):
    arguments = {
        "advance": {"seconds": 1},
        "local_code": {"code": "123456"},
        "hsm_commands": {"enabled": False},
    }
    async with with_browser(mode="login") as (_, tab):
        assert await call(tab, f"POST events/{event}", arguments.get(event)) == (200, {})


async def test_a_fault_is_armed_counted_and_cleared():
    async with with_browser() as (pair, tab):
        await call(tab, "POST faults", {"name": "lost_download", "times": 5})
        assert (await pair.client.submit_psbt(pair.psbt(1))).cause is Cause.LOST_RESULT
        await call(tab, "DELETE faults")
        assert await pair.client.submit_psbt(pair.psbt(1))
        assert [(each["fired"], each["live"]) for each in (await call(tab, "GET faults"))[1]] == [
            (1, False)
        ]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.localhost"},
        {"Origin": "null"},
        {"Host": "rebound.invalid"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
async def test_another_origin_is_turned_away(headers):
    async with with_browser() as (pair, tab):
        assert (await call(tab, "POST events/unplug", {}, **headers))[0] == 403
        assert pair.bunker.state()["plugged"]


async def test_no_secret_reaches_the_journal_or_the_state():
    async with with_browser(users=USERS, policy=ANYTHING | {"boot_to_hsm": "918273"}) as (
        pair,
        tab,
    ):
        code = pair.bunker.code()
        assert await pair.client.submit_psbt(
            pair.psbt(1), auth=[pair.credential(), pair.credential("carol")]
        )
        await tab.act("create_user", "erin", "give_pw", "correct horse")
        await tab.act("mistyped_action", "correct horse")
        await tab.send("correct horse, and not JSON")
        await tab.replies()
        text = json.dumps(
            [
                await call(tab, "GET journal"),
                await call(tab, "GET state"),
                await call(tab, "GET overview"),
                await call(tab, "GET payments"),
                await call(tab, "GET hazards"),
                repr(pair.bunker.settings),
            ]
        )
    assert "auth_offer_guess" in text
    assert not any(
        secret in text for secret in (code, "correct horse", "918273", USERS["alice"].secret)
    )


async def test_the_journal_is_bounded():
    async with with_browser() as (pair, tab):
        for _ in range(KEPT_ENTRIES):
            await tab.send('{"action": "clear_psbt"}')
        await tab.act("clear_psbt")
        assert len(pair.bunker.journal.entries) == KEPT_ENTRIES


@asynccontextmanager
async def on_a_port(fake):
    async with app.serve(fake) as url, aiohttp.ClientSession(url) as http:
        yield SimpleNamespace(http=http)
    fake.raise_errors()


async def test_a_reset_keeps_what_the_fake_was_made_with():
    async with with_browser(chain="BTC", mode="login", policy=ANYTHING) as (_, tab):
        changes = {"device": {"firmware": "4.2.0", "policy": None}, "bunker": {"mode": "local"}}
        for body, expected in [
            (changes, ("BTC", "4.2.0", False, "local")),
            ({}, ("BTC", "5.6.1", True, "login")),
        ]:
            await call(tab, "POST reset", body)
            _, shown = await call(tab, "GET overview")
            running = shown["policy"] is not None
            assert (shown["chain"], shown["firmware"], running, shown["bunker"]["mode"]) == expected


async def test_a_coldcard_alone_serves_the_same_api_without_the_bunkers_part():
    async with on_a_port(fake := FakeColdcard()) as tab:
        assert await call(tab, "POST reset", {"device": {"hardware": True}}) == (200, {})
        assert await call(tab, "POST events/unplug") == (200, {})
        assert (fake.device.firmware.hardware, fake.plugged) == (True, False)
        _, shown = await call(tab, "GET overview")
        assert (shown["bunker"], shown["trouble"][0]["id"]) == (None, "unplugged")
        for line in ("POST events/restart_bunker", "GET faults", "POST fund"):
            assert (await call(tab, line))[0] == 404


async def test_a_funded_coin_and_a_hazard_are_in_the_api():
    async with with_browser() as (_, tab):
        _, funding = await call(tab, "POST fund", {"address": PAYEES[0], "sats": 70_000})
        transaction = Transaction.from_string(funding["transaction"])
        assert transaction.txid().hex() == funding["txid"]
        assert transaction.vout[funding["vout"]].value == 70_000
        await tab.send("junk")
        await tab.replies()
        _, [hazard] = await call(tab, "GET hazards")
        assert (hazard["id"], len(hazard["frames"])) == ("junk_frame", 1)


async def test_the_overview_knows_the_budgets_that_a_private_policy_hides():
    policy = {"rules": [{"per_period": 500}], "period": 10, "priv_over_ux": True, "allow_sl": 1}
    async with with_browser(policy=policy) as (pair, tab):
        assert await pair.client.submit_psbt(pair.psbt(200))
        for seconds, expected in (60, (200, 540)), (540, (0, None)):
            pair.bunker.advance(seconds)
            hsm = (await call(tab, "GET overview"))[1]["hsm"]
            assert (hsm["rules"][0]["spent"], hsm["renews_in"]) == expected


@pytest.mark.parametrize("mode", ["local", "login"])
async def test_a_trial_payment_uses_each_kind_of_credential_and_causes_no_hazard(mode):
    policy = ANYTHING | {"rules": [{"users": ["alice", "carol", "dave"]}]}
    payment = {"sats": 5, "to": PAYEES[0], "users": ["alice", "carol", "dave"]}
    async with on_a_port(fake := FakeBunker(mode=mode, users=USERS, policy=policy)) as tab:
        answer = await call(tab, "POST payments", payment)
        assert answer == (200, {"signed": True, "answer": "Transaction signed."})
        status, answer = await call(tab, "POST payments", payment)
        assert (status, answer["error"].endswith("The next comes in 30 s.")) == (400, True)
        _, [record] = await call(tab, "GET payments")
        assert (record["sats"], record["rule"], sorted(record["users"])) == (5, 1, payment["users"])
        assert await call(tab, "GET payments?after=1") == (200, [])
    assert not fake.hazards


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("bad_gateway", "The bunker answered HTTP 502."),
        ("access_gate", "The bunker answered HTTP 302."),
        ("drop_after_sign", "The connection broke before the answer came."),
        ("garbled_frame", "A reply was garbled."),
        ("lost_download", "Transaction signed. But the result never came."),
    ],
)
async def test_a_trial_payment_says_what_a_fault_did_to_it(fault, words):
    async with on_a_port(fake := FakeBunker()) as tab:
        fake.inject(fault)
        answer = await call(tab, "POST payments", {"sats": 5})
    assert answer == (200, {"signed": False, "answer": words})


async def test_the_right_local_code_is_for_the_payment_that_waits_and_not_the_last_one():
    async with with_browser(policy=ANYTHING | {"rules": [{"local_conf": True}]}) as (pair, tab):

        async def confirm(code):
            assert await call(tab, "POST events/local_code", {}) == (200, {})

        assert await pair.client.submit_psbt(pair.psbt(1), confirm=confirm)
        assert not await pair.client.submit_psbt(pair.psbt(2))
        assert await pair.client.submit_psbt(pair.psbt(3), confirm=confirm)
