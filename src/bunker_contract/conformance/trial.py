"""One scenario as it is played: its fake, and each call with the answer that the driver gave."""

import asyncio
from base64 import b32encode, b64encode
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from random import Random
from typing import Any, Unpack

from fake_bunker import (
    ArmedFault,
    Clock,
    FakeBunker,
    Hazard,
    HazardId,
    Point,
    Setup,
    User,
    policy,
    rule,
)

from .driver import Answer, Driver, Told

Auth = Sequence[Mapping[str, str]]
Expected = tuple[Told, ...]

SIGNED: Expected = ("signed",)
REFUSED: Expected = ("refused",)
FAILED: Expected = ("failed", "unknown")
NOT_SIGNED: Expected = ("refused", *FAILED)
ANY: Expected = ("signed", *NOT_SIGNED)
"""Any answer that is true."""

CAP = 10_000
"""The most that the usual policy signs without a user."""
MESSAGE_PATH = "m/84'/1'/0'/0/0"

# Timeouts
AMPLE_SECONDS = 10
MODEST_SECONDS = 3
"""Of a call that the bunker may never answer."""
SHORT_SECONDS = 1
"""Of a call that a client may keep trying until its time is up."""
BRIEF_SECONDS = 0.5
"""Of a call that must run out of time."""

_TAKE_BACK_SECONDS = 3
_LOOK_SECONDS = 0.01
_HOUSEKEEPING_SECONDS = 0.05
_PASSWORD = "correct horse"


@dataclass(frozen=True)
class Scenario:
    """One situation that a client must get right."""

    id: str
    description: str
    play: Callable[["Trial"], Awaitable[None]]
    invariants: tuple[int, ...] = ()
    """The numbers of those in PROTOCOL.md that it covers."""


@dataclass(frozen=True)
class Call:
    """A line that was sent to the driver, and what came of it."""

    sent: Mapping[str, Any]
    expected: Expected
    optional: bool
    """Whether a client may lack what it asks for."""
    answer: Answer
    status: Mapping[str, Any]
    """The bunker's own, when the answer came."""
    seconds: float


@dataclass
class Trial:
    """What a scenario acts on.

    Users, secrets and coins are new each time, so that what a client remembers of an earlier
    scenario, such as a used TOTP step, never holds up a later one.
    """

    driver: Driver
    clock: Clock
    patience: float
    """Seconds that an answer may come after its call's timeout."""
    url: str = ""
    calls: list[Call] = field(default_factory=list)
    left_behind: list[Hazard] = field(default_factory=list)
    """Credentials that outlasted their call, even if a later call took them back."""
    excused: list[Hazard] = field(default_factory=list)
    """Hazards that the scenario caused itself."""
    at_keypad: Callable[[], None] | None = None
    """What the person does when the device asks."""
    overdue_at: Point | None = None
    """Where a call went on waiting although its time was up."""
    note: str = ""
    """Anything that the report should add."""

    def __post_init__(self) -> None:
        random = Random()
        user = f"user-{random.randbytes(4).hex()}"
        secret = b32encode(random.randbytes(10)).decode()
        self.totp: Auth = [{"user": user, "totp_secret": secret}]
        self.password: Auth = [{"user": "carol", "password": _PASSWORD}]
        rules = (rule(max_amount=CAP), rule(users=[user, "carol"], min_users=1))
        self.policy = dict(policy(*rules, msg_paths=[MESSAGE_PATH]))
        self.bunker = FakeBunker(
            clock=self.clock,
            random=random,
            users={user: User("totp", secret), "carol": User("password", _PASSWORD)},
            policy=self.policy,
            poll_seconds=None,  # its own poll would now and then cross a payment
        )

    def set_up(self, **setup: Unpack[Setup]) -> None:
        """Start the fake afresh, with these settings in place of the usual ones."""
        device = dict(setup)
        mode = device.pop("mode", "local")
        self.bunker.reset(device, {"mode": mode})

    async def sign(
        self,
        psbt: bytes | int,
        expected: Expected,
        auth: Auth = (),
        *,
        finalize: bool = False,
        broadcast: bool = False,
        timeout: float = AMPLE_SECONDS,
        optional: bool = False,
    ) -> None:
        """Ask for a signature on a PSBT, or on a new payment of so many sats."""
        if isinstance(psbt, int):
            psbt = self.bunker.psbt(psbt)
        call = {"psbt": b64encode(psbt).decode(), "auth": auth, "finalize": finalize or broadcast}
        if broadcast:
            call["broadcast"] = True
        await self._ask("sign", call, timeout, expected, optional or broadcast)
        await self._wait_for_credentials_to_go()

    async def sign_message(
        self, text: str, expected: Expected, path: str = MESSAGE_PATH, form: str = "segwit"
    ) -> None:
        """Ask for a signature on a text."""
        call = {"text": text, "path": path, "address_format": form}
        await self._ask("sign_message", call, AMPLE_SECONDS, expected, optional=True)

    async def status(self) -> None:
        """Ask for the status."""
        await self._ask("status", {}, AMPLE_SECONDS, ("ok",), optional=True)

    @property
    def hazards(self) -> list[Hazard]:
        """Those that the client under test caused."""
        found = (*self.bunker.hazards, *self.left_behind)
        return [hazard for hazard in found if hazard not in self.excused]

    def time_for_one_payment(self) -> float:
        """A short timeout in which this client, going by its last call, gets its request out."""
        return min(max(round(2 * self.calls[-1].seconds, 1), BRIEF_SECONDS), AMPLE_SECONDS)

    def note_if_missed(self, fault: ArmedFault) -> None:
        """Have the report say so if the client never met the fault, and disarm it."""
        if not fault.fired:
            fault.clear()
            self.note = f" (the client never came to the {fault.at})"

    async def keep_house(self) -> None:
        """Be the person at the keypad, and find a dropped device sooner than a real poll would."""
        while True:
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)
            if self.at_keypad and self.bunker.device.prompt:
                self.at_keypad()
            self._find_device()

    async def wait_until_idle(self) -> None:
        """Let what the bunker is still doing end, since that may yet be a signature."""
        await until(
            lambda: all(payment.outcome != "waiting" for payment in self.bunker.payments),
            MODEST_SECONDS,
        )

    async def _ask(
        self, name: str, call: Mapping[str, Any], timeout: float, expected: Expected, optional: bool
    ) -> None:
        self._find_device()
        sent = {"call": name, "url": self.url, **call, "timeout": timeout}
        started = self.clock.monotonic()
        answer = await self.driver.ask(sent, timeout + self.patience)
        seconds = self.clock.monotonic() - started
        status = self.bunker.server().status.public()
        self.calls.append(Call(sent, expected, optional, answer, status, seconds))

    def _find_device(self) -> None:
        bunker = self.bunker
        server = bunker.server()
        looking = not (server.status.connected or server.status.busy_signing or server.exited)
        if looking and bunker.plugged and bunker.device.powered:
            bunker.reconnect()

    def _waiting_credentials(self) -> list[Hazard]:
        return [each for each in self.bunker.hazards if each.id is HazardId.CREDENTIAL_LEFT_BEHIND]

    async def _wait_for_credentials_to_go(self) -> None:
        """A client may take one back just after it has answered."""
        self._find_device()
        if not self.left_behind:
            await until(lambda: not self._waiting_credentials(), _TAKE_BACK_SECONDS)
            self.left_behind = self._waiting_credentials()


async def until(condition: Callable[[], object], seconds: float | None = None) -> None:
    """Wait for the condition, or for so many seconds if they pass first."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(_LOOK_SECONDS)


@asynccontextmanager
async def under_way(call: Coroutine[Any, Any, object]) -> AsyncIterator[asyncio.Task[object]]:
    """Start a call, run the block, and then wait for the call to end."""
    task = asyncio.create_task(call)
    try:
        yield task
        await task
    finally:
        task.cancel()
