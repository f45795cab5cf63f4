"""`fake-bunker`: the fake on a TCP port, for any language."""

import asyncio
import signal
from base64 import b32encode
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import Literal

import click

from coldcard_model.bitcoin.chain import Chain
from coldcard_model.errors import PolicyError

from .builders.accounts import multisig_setup
from .builders.policies import ALICE_SECRET, names_in, read_policy_file
from .bunker import FakeBunker, Setup
from .clock import SystemClock
from .settings import SetupError, User


@click.group()
def fake_bunker() -> None:
    """A fake CKBunker and Coldcard. All its keys are public: never send it coins."""


@fake_bunker.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=9823,
    show_default=True,
    help="0 takes any free port.",
)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="The control API has no login."
)
@click.option(
    "--policy",
    type=click.Path(path_type=Path),
    help="Firmware JSON. Its users and wallets are created.",
)
@click.option("--chain", type=click.Choice(["XTN", "BTC", "XRT"]), default="XTN", show_default=True)
@click.option(
    "--mode", type=click.Choice(["local", "login", "setup"]), default="local", show_default=True
)
def serve(
    port: int,
    host: str,
    policy: Path | None,
    chain: Chain,
    mode: Literal["local", "login", "setup"],
) -> None:
    """Serve until interrupted. The first line of output holds the URL."""
    setup: Setup = {"chain": chain, "mode": mode}
    try:
        if policy:
            setup["policy"] = document = read_policy_file(policy)
            users, wallets = names_in(document)
            setup["users"] = {
                name: User("totp", _public_secret(name)) for name in users or ["alice"]
            }
            setup["multisig"] = [multisig_setup(name, chain=chain) for name in wallets]
        bunker = FakeBunker(clock=SystemClock(), random=Random(), **setup)
    except (PolicyError, SetupError) as error:
        raise click.BadParameter(str(error), param_hint="--policy") from None
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(_serve(bunker, host, port))
    except OSError as error:
        raise click.ClickException(
            f"cannot listen on {host} port {port}: {error.strerror}"
        ) from None


def _public_secret(name: str) -> str:
    return (
        ALICE_SECRET if name == "alice" else b32encode(sha256(name.encode()).digest()[:10]).decode()
    )


async def _serve(bunker: FakeBunker, host: str, port: int) -> None:
    from . import app

    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    async with app.serve(bunker, host, port) as url:
        lines = [
            f"fake-bunker is serving {url}",
            f"control page: {url}/_fake/",
            f"descriptor: {bunker.descriptor()}",
        ]
        lines += [
            f"wallet {wallet.name}: {bunker.descriptor(wallet.name)}"
            for wallet in bunker.device.wallets
        ]
        lines += [
            f"user {name}: TOTP, public test secret {user.secret}"
            for name, user in bunker.settings.users.items()
        ]
        click.echo("\n".join(lines))
        await stop.wait()
