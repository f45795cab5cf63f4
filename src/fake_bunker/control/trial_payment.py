"""The control page's trial payment: the least that a client does, over the fake's own port."""

import json
import re
from base64 import b64encode
from hashlib import sha256
from html import unescape
from math import ceil
from typing import Any

import aiohttp
from aiohttp import web
from yarl import URL

from ..builders.psbts import Payment
from ..bunker import FakeBunker
from ..coldcard import TOTP_SECONDS
from ..server.sessions import COOKIE

Frame = dict[str, Any]

_SOCKET_PATH = re.compile('WEBSOCKET_URL = "(.*?)"')
_PERSON_REFUSED = "'HTMLErroMsg' is not defined"


async def pay(
    fake: FakeBunker,
    sats: int,
    to: str | None = None,
    users: tuple[str, ...] = (),
    *,
    request: web.BaseRequest,
) -> dict[str, Any]:
    """Submit a new PSBT with these users' right credentials, and say what a client would hear."""
    address = request.get_extra_info("sockname")
    if not isinstance(address, tuple):
        raise ValueError("a trial payment needs the fake on a TCP port")
    psbt = fake.psbt([Payment(sats, to)] if to else sats)
    digest = sha256(psbt).hexdigest()
    frames = [
        _action("upload_psbt", len(psbt), digest, b64encode(psbt).decode()),
        *_credentials(fake, users),
        _action("submit_psbt", digest, False, False, True),
        {"_ping": 1},
    ]
    url = URL.build(scheme="http", host=address[0], port=address[1])
    try:
        replies = await _exchange(url, fake.login_cookie(), frames)
    except aiohttp.ClientResponseError as error:
        return {"signed": False, "answer": f"The bunker answered HTTP {error.status}."}
    except (aiohttp.ClientError, ConnectionError):
        return {"signed": False, "answer": "The connection broke before the answer came."}
    except ValueError:
        return {"signed": False, "answer": "A reply was garbled."}
    return _outcome(replies)


def _action(name: str, *args: object) -> Frame:
    return {"action": name, "args": args}


def _credentials(fake: FakeBunker, names: tuple[str, ...]) -> list[Frame]:
    slots = fake.server().status.slots
    if len(names) > len(slots):
        raise ValueError(f"the bunker has slots for only {len(slots)} of these users now")
    frames = []
    for slot, name in enumerate(names):
        frames.append(_action("auth_set_name", slot, name))
        frames.append(_action("auth_offer_guess", slot, fake.totp_step, _guess(fake, name)))
    return frames


def _guess(fake: FakeBunker, name: str) -> str:
    user = fake.device.users.get(name)
    if user and user.mode == "password":
        if name not in fake.settings.users:
            raise ValueError(f"the fake does not know the password of {name}")
        return fake.settings.users[name].secret
    if user and user.mode == "totp" and user.counter >= fake.totp_step:
        seconds = ceil((user.counter + 1) * TOTP_SECONDS - fake.clock.time())
        raise ValueError(f"A code works once, and {name}'s is used. The next comes in {seconds} s.")
    return fake.code(name)


async def _exchange(url: URL, cookie: str, frames: list[Frame]) -> list[Frame]:
    """The replies up to the pong. There is no time limit, because a person may have to approve."""
    async with aiohttp.ClientSession(
        url,
        headers={"Cookie": f"{COOKIE}={cookie}"},
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
    ) as http:
        async with http.get("/", allow_redirects=False) as page:
            found = _SOCKET_PATH.search(await page.text())
        if not found:
            raise aiohttp.ClientResponseError(page.request_info, (), status=page.status)
        async with http.ws_connect(found[1]) as socket:
            for frame in frames:
                await socket.send_json(frame)
            replies: list[Frame] = []
            async for message in socket:
                if message.type is aiohttp.WSMsgType.TEXT:
                    replies.append(json.loads(message.data))
                    if "_pong" in replies[-1]:
                        return replies
    raise ConnectionError


def _outcome(replies: list[Frame]) -> dict[str, Any]:
    modals = [reply for reply in replies if "html" in reply]
    sentences = [unescape(modal["html"].replace("<br><br>", " ")) for modal in modals]
    if any(_PERSON_REFUSED in sentence for sentence in sentences):
        sentences.append("(This is how real CKBunker says that the person refused.)")
    signed = any("local_download" in reply for reply in replies)
    if not signed and any(modal["selector"] == ".js-api-success" for modal in modals):
        sentences.append("But the result never came.")
    return {"signed": signed, "answer": " ".join(sentences) or "The bunker said nothing."}
