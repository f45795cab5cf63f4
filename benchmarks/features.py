"""The client's calls through each interface, small and large."""

import aiohttp

from bunker_contract import loopback, serve_in_thread
from ckbunker_client import BunkerClient, SyncBunkerClient
from fake_bunker import (
    FakeBunker,
    Payment,
    multisig_setup,
)
from fake_bunker.app import serve

from .timing import ANYTHING, embit_alone, medians, new_psbts, row, with_pushes


async def run():
    wallets = [multisig_setup("2-of-3"), multisig_setup("11-of-15", "p2sh-p2wsh", 11, 15)]
    async with loopback(policy=ANYTHING, multisig=wallets) as pair:
        bunker = pair.bunker
        client = pair.client
        await with_pushes(client)

        async def submit(name, number, psbt=None, **call):
            psbts = new_psbts(bunker, number, **psbt or {})
            row(
                name,
                *await medians(psbts, lambda each: client.submit_psbt(each, **call), embit_alone),
            )

        await submit("finalize", 100, finalize=True)
        await submit("finalize, 60 inputs", 9, {"inputs": 60}, finalize=True)
        await submit("version 2", 100, {"version": 2})
        await submit("legacy input", 100, {"wallet": "p2pkh"})
        await submit("70 legacy inputs", 9, {"wallet": "p2pkh", "inputs": 70})
        await submit("2-of-3 multisig", 50, {"wallet": "2-of-3"})
        await submit("2-of-3 multisig, 25 inputs", 9, {"wallet": "2-of-3", "inputs": 25})
        await submit("11-of-15 multisig", 20, {"wallet": "11-of-15"})
        await submit("400 outputs", 20, {"sats": [Payment(1_000)] * 400})
        for inputs in 1, 60:
            row(
                f"preview, {inputs} input(s)",
                *await medians(new_psbts(bunker, 20, inputs=inputs), client.preview, embit_alone),
            )
        row(
            "sign_message",
            *await medians(
                range(200), lambda n: client.sign_message("hello", f"m/84h/1h/0h/0/{n}")
            ),
        )
        row("status", *await medians(range(200), lambda _: client.status()))
        row("status, fresh", *await medians(range(200), lambda _: client.status(fresh=True)))
        row(
            "building a PSBT on a new address",
            *await medians(range(200), lambda _: new_psbts(bunker, 1)),
        )

    async with (
        serve(bunker) as url,
        BunkerClient(url) as client,
        aiohttp.ClientSession(raise_for_status=True) as http,
    ):
        await with_pushes(client)
        row("over TCP", *await medians(new_psbts(bunker, 200), client.submit_psbt, embit_alone))

        async def control(line):
            method, path = line.split()
            async with http.request(method, f"{url}/_fake/{path}") as response:
                return await response.read()

        for line in "GET state", "GET journal", "GET psbt", "POST events/reboot", "POST reset":
            row(f"control API: {line}", *await medians([line] * 50, control))

    bunker = FakeBunker(policy=ANYTHING)
    with serve_in_thread(bunker) as url, SyncBunkerClient(url) as client:
        row(
            "sync client over TCP",
            *await medians(new_psbts(bunker, 400), client.submit_psbt, embit_alone),
        )

    def sync_fixtures(psbt):
        with serve_in_thread(FakeBunker()) as url, SyncBunkerClient(url) as client:
            return client.submit_psbt(psbt)

    row(
        "a test on bunker_url: set-up, signature, teardown",
        *await medians(new_psbts(bunker, 50), sync_fixtures, embit_alone),
    )
