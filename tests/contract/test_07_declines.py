"""Each way in which a request can be turned down, with the exact outcome and cause.

On the wire all of them are the same fail modal. Only a refusal counts toward the device's 100,
and only a refusal says anything about the policy. The matrix of payments is in
`bunker_contract.conformance.declines`, because `bunker-conformance` puts any client through it.
"""

import asyncio

import pytest

from bunker_contract import loopback
from bunker_contract.conformance.declines import DECLINES
from bunker_contract.recordings.browser import settle
from ckbunker_client import Cause, Code, SignStatus
from tests.common import MESSAGE_PATH, offer_code, with_browser

pytestmark = pytest.mark.fake_only("each row needs its own policy, a fault or the keypad")

REJECTED = SignStatus.REJECTED
FAILED = SignStatus.FAILED


@pytest.mark.looptime
@pytest.mark.parametrize("row", DECLINES.values(), ids=DECLINES)
async def test_decline(row):
    async with loopback(**row.setup()) as pair:
        result = await pair.client.submit_psbt(row.stage(pair.bunker), **row.call)

    assert (result.status, result.cause, result.reason) == (row.status, row.cause, row.reason)
    assert result.may_have_signed == row.may_have_signed
    assert (result.psbt, result.transaction) == (None, None)
    assert pair.bunker.device.hsm.refusals == (row.status is REJECTED)


async def test_the_person_says_no():
    async with loopback(policy=None) as pair:
        call = asyncio.create_task(pair.client.submit_psbt(pair.psbt(9_000)))
        await settle()
        pair.bunker.refuse()
        result = await call

    assert (result.status, result.cause) == (REJECTED, Cause.PERSON)
    assert not result.may_have_signed


async def test_a_used_step():
    async with loopback() as pair:
        code = Code("alice", pair.bunker.code("alice"))
        assert await pair.client.submit_psbt(pair.psbt(20_000), auth=code)
        result = await pair.client.submit_psbt(pair.psbt(20_000), auth=code)

    assert (result.status, result.cause) == (REJECTED, Cause.AUTH)
    assert result.auth_failures == {"alice": "replay"}


async def test_someone_elses_credential():
    async with with_browser() as (pair, tab):
        await offer_code(pair, tab)
        result = await pair.client.submit_psbt(pair.psbt(20_000))

    assert (result.status, result.cause) == (FAILED, Cause.FOREIGN_CREDENTIALS)
    assert not result.may_have_signed


async def test_a_message_on_a_path_that_the_policy_does_not_allow():
    async with loopback() as pair:
        result = await pair.client.sign_message("hello", "m/1")

    assert (result.status, result.cause, result.signature) == (REJECTED, Cause.POLICY, None)
    assert result.reason == "Coldcard refused request based on policy."


@pytest.mark.parametrize(
    ("text", "path", "reason"),
    [
        ("x", MESSAGE_PATH, "Coldcard Error: msg too short (min. 2)"),
        ("hello", "nonsense", "Coldcard Error: invalid characters in path"),
        ("x" * 3000, MESSAGE_PATH, "text and path must be ASCII, up to 240 characters"),
    ],
    ids=["too short", "not a path", "too long"],
)
async def test_a_message_that_cannot_be_signed(text, path, reason):
    async with loopback() as pair:
        result = await pair.client.sign_message(text, path)
        assert (await pair.client.status(fresh=True)).connected

    assert (result.status, result.cause, result.signature) == (FAILED, Cause.BAD_MESSAGE, None)
    assert result.reason == reason
