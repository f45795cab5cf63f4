"""The driver for `ckbunker_client`, which `bunker-conformance` runs when it is given no command."""

import asyncio
import json
import sys
from base64 import b64encode
from collections.abc import Callable, Mapping
from typing import Any

from ckbunker_client import (
    BunkerClient,
    BunkerError,
    Credential,
    Password,
    Result,
    SignStatus,
    Totp,
)

Json = Mapping[str, Any]


class OwnDriver:
    """Keeps one client for as long as the URL stays the same, as a service would."""

    def __init__(self, new_client: Callable[[str], BunkerClient] = BunkerClient) -> None:
        self._new_client = new_client
        self._clients: dict[str, BunkerClient] = {}

    async def answer(self, call: Json) -> Json:
        """Make the call, and say what came of it."""
        url = call["url"]
        if url not in self._clients:
            await self.close()
            self._clients[url] = self._new_client(url)
        return await _CALLS[call["call"]](self._clients[url], call)

    async def close(self) -> None:
        """Close the client."""
        while self._clients:
            _, client = self._clients.popitem()
            await client.close()


async def _sign(client: BunkerClient, call: Json) -> Json:
    result = await client.submit_psbt(
        call["psbt"],
        auth=[_credential(each) for each in call["auth"]],
        finalize=call["finalize"],
        broadcast=call.get("broadcast", False),
        timeout=call["timeout"],
    )
    if result.transaction:
        return _told(result, result.transaction.hex())
    return _told(result, b64encode(result.psbt or b"").decode())


async def _sign_message(client: BunkerClient, call: Json) -> Json:
    result = await client.sign_message(
        call["text"], call["path"], call["address_format"], timeout=call["timeout"]
    )
    return _told(result, result.signature)


async def _status(client: BunkerClient, call: Json) -> Json:
    try:
        status = await client.status(timeout=call["timeout"])
    except BunkerError as error:
        return {"outcome": "failed", "reason": str(error)}
    shown = {
        "connected": status.connected,
        "approvals": status.hsm.approvals,
        "refusals": status.hsm.refusals,
    }
    return {"outcome": "ok", "result": shown}


_CALLS = {"sign": _sign, "sign_message": _sign_message, "status": _status}


def _credential(given: Json) -> Credential:
    if "password" in given:
        return Password(given["user"], given["password"])
    return Totp(given["user"], given["totp_secret"])


def _told(result: Result, signed: str | None) -> Json:
    if result:
        return {"outcome": "signed", "result": signed}
    outcome = "failed"
    if result.may_have_signed:
        outcome = "unknown"
    elif result.status is SignStatus.REJECTED:
        outcome = "refused"
    return {"outcome": outcome, "reason": str(result)}


async def _serve() -> None:
    driver = OwnDriver()
    # Reading in a thread leaves the client free to finish what a timed-out call left.
    while line := await asyncio.to_thread(sys.stdin.readline):
        print(json.dumps(await driver.answer(json.loads(line))), flush=True)
    await driver.close()


if __name__ == "__main__":
    asyncio.run(_serve())
