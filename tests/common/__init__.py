"""What tests share."""

import asyncio
import json
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from bunker_contract import loopback
from bunker_contract.recordings.browser import Browser
from ckbunker_client.wire import frames
from fake_bunker import User

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "fixtures"
MESSAGE_PATH = "m/84'/1'/0'/0/0"
ANYTHING = {"rules": [{}], "msg_paths": ["any"], "allow_sl": 13}
PAYEES = [
    "tb1q0n7ckr4e3txt56n4z2jvuesj0t4gzz2l264ggx",
    "n15nv6ny1HmrPTVFENPtHVtJjF9QLdUn11",
    "2NA7UaQSergrWXjXnFCAu6rihJdbM5NFYoV",
]
USERS = {
    "alice": User("totp", "JBSWY3DPEHPK3PXP"),
    "bob": User("totp", "KRSXG5CTMVRXEZLU"),
    "carol": User("password", "correct horse"),
    "dave": User("hotp", "MFRGGZDFMZTWQ2LK"),
}


def public_data(name):
    """Other people's test data, which the repository may not hold."""
    path = ROOT.parent / "shared" / "public" / name
    if not path.exists():
        pytest.skip(f"{name} is not beside the checkout")
    return json.loads(path.read_text())


@asynccontextmanager
async def with_browser(**setup):
    """A pair, and a raw tab on the same fake."""
    async with loopback(**setup) as pair, Browser(pair.route) as tab:
        yield pair, tab


async def upload(tab, psbt):
    await tab.send(frames.upload(psbt))
    return (await tab.replies())[0]


async def submit(tab, psbt, **flags):
    await upload(tab, psbt)
    await tab.send(frames.submit(psbt, **flags))
    return (await tab.replies())[0]


async def offer_code(pair, tab, user="alice", slot=0):
    await tab.act("auth_set_name", slot, user)
    await tab.act("auth_offer_guess", slot, pair.bunker.totp_step, pair.bunker.code(user))


async def strand_code_on_device(pair, tab):
    await offer_code(pair, tab)
    await submit(tab, pair.psbt(1, flaw="other_wallet"))


def waiting_credentials(bunker):
    return bunker.waiting_credentials


def run(coroutine):
    """For synchronous tests, without disturbing pytest-asyncio's loop."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(coroutine)
