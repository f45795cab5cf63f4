"""The control API, and the `fake-bunker` command."""

import json
import re
import signal
import subprocess
import sys
from base64 import b64decode
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from click.testing import CliRunner

from ckbunker_client import Cause, Code
from fake_bunker.cli import fake_bunker as main
from fake_bunker.control.api import EVENTS
from fake_bunker.server.journal import KEPT_ENTRIES
from tests.common import ANYTHING, USERS, with_browser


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
        ("POST events/local_code", {}, 400, "the status shows none"),
        ("POST events/local_code", {"code": "12"}, 400, "six digits"),
        ("POST reset", [], 400, "Expected `object`"),
        ("POST reset", {"device": {"mnemonic": "no"}}, 400, "not a valid BIP-39"),
        (
            "POST reset",
            {"device": {"users": {"al": {"mode": "totp", "secret": "!"}}}},
            400,
            "user 'al'",
        ),
        ("POST reset", {"device": {"multisig": ["Name: x"]}}, 400, "Policy line"),
        ("POST reset", {"bunker": {"mode": "tor"}}, 400, "$.mode"),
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


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_serve_prints_its_url_first_and_stops_cleanly(tmp_path, stop):
    policy = {"rules": [{"users": ["erin"], "wallet": "cold"}]}
    (tmp_path / "policy.json").write_text(json.dumps(policy), encoding="utf-8-sig")
    command = [
        Path(sys.executable).with_name("fake-bunker"),
        "serve",
        "--port",
        "0",
        "--policy",
        tmp_path / "policy.json",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            page = build_opener(ProxyHandler({})).open(url).read().decode()
        finally:
            server.send_signal(stop)
        rest, errors = server.stdout.read(), server.stderr.read()
    assert "may be authorized by user: erin" in page
    assert (
        "descriptor: wpkh([73c5da0a/84h/1h/0h]" in rest
        and "user erin: TOTP" in rest
        and "wallet cold: wsh(" in rest
    )
    assert (server.returncode, errors) == (0, "")


def test_serve_names_what_is_wrong_with_a_policy(tmp_path):
    (tmp_path / "policy.json").write_text('{"period": 0}')
    result = CliRunner().invoke(
        main, ["serve", "--port", "0", "--policy", str(tmp_path / "policy.json")]
    )
    assert (result.exit_code, "period: must be in range: [1..4320]" in result.output) == (2, True)
