"""`fake-bunker` and `fake-coldcard`: the two fakes as servers, for any language."""

import asyncio
import signal
from base64 import b32encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import Any, Literal

import click

from coldcard_model import CHAINS, DEFAULT_FIRMWARE, FIRMWARES, Chain, PolicyError

from .builders.accounts import multisig_setup
from .builders.policies import ALICE_SECRET, names_in, read_policy_file
from .bunker import FakeBunker
from .clock import SystemClock
from .coldcard import FakeColdcard
from .coldcard.settings import DeviceSetup, SetupError, User

_LOOPBACK = "127.0.0.1"
_DEVICE_OPTIONS = [
    click.option(
        "--policy",
        type=click.Path(path_type=Path),
        help="Firmware JSON to run. Its users and wallets are created.",
    ),
    click.option("--no-policy", is_flag=True, help="Start outside HSM mode."),
    click.option("--chain", type=click.Choice(CHAINS), default="XTN"),
    click.option(
        "--firmware", type=click.Choice(list(FIRMWARES)), default=DEFAULT_FIRMWARE.release
    ),
    click.option(
        "--hardware",
        is_flag=True,
        help="Use the hardware's 32-bit floats and wrapping tick count, not the simulator's.",
    ),
]


def _device_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_DEVICE_OPTIONS):
        command = option(command)
    return command


@click.group(context_settings={"show_default": True})
def fake_bunker() -> None:
    """A fake CKBunker and Coldcard. All its keys are public: never send it coins."""


@fake_bunker.command("serve")
@click.option("--port", type=click.IntRange(0, 65535), default=9823, help="0 takes any free port.")
@click.option("--host", default=_LOOPBACK, help="The control API has no login.")
@click.option("--mode", type=click.Choice(["local", "login", "setup"]), default="local")
@_device_options
def serve_bunker(
    port: int, host: str, mode: Literal["local", "login", "setup"], **device: Any
) -> None:
    """Serve until interrupted. The first line of output holds the URL."""
    with _blaming_the_policy():
        bunker = FakeBunker(clock=SystemClock(), random=Random(), mode=mode, **_setup(**device))
    _run(bunker, host, port, "fake-bunker is serving", [])


@click.group(context_settings={"show_default": True})
def fake_coldcard() -> None:
    """A fake Coldcard for CKBunker, ckcc and HWI. Its keys are public: never send it coins."""


@fake_coldcard.command("serve")
@click.option(
    "--socket",
    "path",
    type=click.Path(path_type=Path, readable=False),
    required=True,
    help="The Unix socket to make. A CKBunker on this machine prefers /tmp/ckcc-simulator.sock "
    "to its real device.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=9824,
    help="Of the control API. 0 takes any free port.",
)
@click.option("--latency", is_flag=True, help="Take as long as the device does.")
@_device_options
def serve_coldcard(path: Path, port: int, latency: bool, **device: Any) -> None:
    """Serve until interrupted. The first line of output holds the control API's URL."""
    from .coldcard.usb_socket import SocketError, serve_usb  # `fake-bunker` has no use for it

    with _blaming_the_policy():
        coldcard = FakeColdcard(clock=SystemClock(), random=Random(), **_setup(**device))
    try:
        with serve_usb(coldcard, path, latency=latency) as socket:
            _run(
                coldcard,
                _LOOPBACK,
                port,
                "fake-coldcard's control API is at",
                [f"socket: {socket}"],
            )
    except SocketError as error:
        raise click.ClickException(str(error)) from None


@contextmanager
def _blaming_the_policy() -> Iterator[None]:
    try:
        yield
    except (PolicyError, SetupError) as error:
        raise click.BadParameter(str(error), param_hint="--policy") from None


def _setup(
    policy: Path | None, no_policy: bool, chain: Chain, firmware: str, hardware: bool
) -> DeviceSetup:
    setup: DeviceSetup = {"chain": chain, "firmware": firmware, "hardware": hardware}
    if policy and no_policy:
        raise click.UsageError("give --policy or --no-policy, not both")
    if no_policy:
        setup["policy"] = None
    if policy:
        document = read_policy_file(policy)
        users, wallets = names_in(document)
        setup["policy"] = document
        setup["users"] = {name: User("totp", _public_secret(name)) for name in users or ["alice"]}
        setup["multisig"] = [
            multisig_setup(name, chain=chain, firmware=firmware) for name in wallets
        ]
    return setup


def _public_secret(name: str) -> str:
    if name == "alice":
        return ALICE_SECRET
    return b32encode(sha256(name.encode(errors="replace")).digest()[:10]).decode()


def _run(fake: FakeColdcard, host: str, port: int, heading: str, notes: list[str]) -> None:
    from . import app  # aiohttp takes too long to import for `--help`

    async def serve() -> None:
        loop = asyncio.get_running_loop()
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        async with app.serve(fake, host, port) as url:
            lines = [f"{heading} {url}", f"control page: {url}/_fake/", *notes, *_describe(fake)]
            click.echo("\n".join(lines))
            await stop.wait()

    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(serve())
    except OSError as error:
        reason = f"cannot listen on {host} port {port}: {error.strerror}"
        raise click.ClickException(reason) from None


def _describe(fake: FakeColdcard) -> Iterator[str]:
    yield f"descriptor: {fake.descriptor()}"
    for wallet in fake.device.wallets:
        yield f"wallet {wallet.name}: {fake.descriptor(wallet.name)}"
    for name, user in fake.settings.users.items():
        yield f"user {name}: TOTP, public test secret {user.secret}"
