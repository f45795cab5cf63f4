"""Each feature through each interface, small and large."""

import json
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from bunker_contract import loopback, serve_in_thread
from ckbunker_client import BunkerClient, SyncBunkerClient
from coldcard_model.bitcoin.chain import address_of
from fake_bunker import (
    ALICE_SECRET,
    TWO_TIER,
    FakeBunker,
    Payment,
    User,
    VirtualClock,
    app,
    multisig_setup,
)

from .timing import ANYTHING, command, embit_alone, medians, new_psbts, row, with_pushes


async def run():
    users = {"alice": User("totp", ALICE_SECRET), "carol": User("password", "correct horse")}
    wallets = [multisig_setup("2-of-3"), multisig_setup("11-of-15", "p2sh-p2wsh", 11, 15)]
    async with loopback(policy=ANYTHING, users=users, multisig=wallets) as pair:
        bunker, client = pair.bunker, pair.client
        await with_pushes(client)

        async def submit(name, number, psbt=None, **call):
            psbts = new_psbts(bunker, number, **psbt or {})
            row(
                name,
                *await medians(psbts, lambda each: client.submit_psbt(each, **call), embit_alone),
            )

        await submit("TOTP user", 100, auth=pair.credential())
        await submit("password user", 100, auth=pair.credential("carol"))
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
        row(
            "building a PSBT on a new address",
            *await medians(range(200), lambda _: new_psbts(bunker, 1)),
        )

    async with (
        app.serve(bunker) as url,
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


async def commands():
    listed = [address_of(b"\0\x14" + sha256(b"%d" % n).digest()[:20], "XTN") for n in range(500)]
    large = TWO_TIER | {
        "rules": [
            {
                "whitelist": listed[n::20],
                "max_amount": 1_000 * (n + 1),
                "per_period": 10**7,
                "min_pct_self_transfer": 50,
            }
            for n in range(20)
        ]
    }
    for size, policy in ("2 rules", TWO_TIER), ("20 rules, 500 addresses", large):
        bunker = FakeBunker(policy=policy, clock=VirtualClock(None))
        with TemporaryDirectory() as name, serve_in_thread(bunker) as url:
            folder = Path(name)
            (folder / "policy.json").write_text(json.dumps(policy))
            config = {
                "url": url,
                "wallet": {"descriptor": bunker.descriptor()},
                "policy": {"file": "policy.json"},
            }
            (folder / "config.yaml").write_text(json.dumps(config))
            (folder / "a.psbt").write_bytes(bunker.psbt([Payment(1, listed[0])]))
            for line in (
                "policy explain policy.json",
                "policy lint policy.json",
                "policy would-sign policy.json a.psbt",
                "probes",
                "run --dry-run",
                "run --passive",
                "run",
                f"init --url {url} --output {{}}.yaml",
                "record",
                "compare recording.json",
            ):

                def work(number, line=line, bunker=bunker, policy=policy, folder=folder):
                    bunker.reset({"policy": policy})
                    # Without alice's secret her checks are held back, which spares the wait for a TOTP step.
                    code = (
                        2
                        if line == "run" and policy is TWO_TIER
                        else int("lint" in line and policy is large)
                    )
                    return command(
                        "hsm-validate", *line.format(number).split(), code=code, cwd=folder
                    )(None)

                row(
                    f"hsm-validate {' '.join(line.split()[:2])} ({size})",
                    *await medians(range(3), work),
                )
    for name in "hsm-validate", "fake-bunker":
        row(f"{name} --help", *await medians(range(5), command(name, "--help")))
