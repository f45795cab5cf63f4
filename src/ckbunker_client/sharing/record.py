"""What each holder of the turn leaves for the next. It holds users' names, and no secret."""

import msgspec
from msgspec import Struct, field

UNKNOWN_PSBT = "?"


class UsedStep(Struct, frozen=True):
    """The last TOTP step that was sent for a user."""

    step: int
    simulated: bool
    """Whether it came from a test's clock."""


class Reservation(Struct, frozen=True):
    """The call that has waited longest for a user's next TOTP step."""

    step: int
    arrival: int


class Leftovers(Struct):
    """Credentials that were sent, and are not known to be used up."""

    users: frozenset[str]
    card_missing: bool = False
    """The device refuses before it takes them, so without its card they can only be spoilt."""
    spoilt: bool = False
    """They were overwritten with wrong ones. Those sign nothing, but get the next PSBT refused."""


class Record(Struct):
    """It is saved before anything goes to the device, so it outlives a holder that is killed."""

    psbt_hash: str | None = None
    """What we left in the bunker's slot. With another there, its status may be out of date."""
    decisions: int = 0
    """The device's approvals and refusals, which only a reboot or another device lowers."""
    quiet_at: float | None = None
    """Set while a request is unanswered: the Unix time from which an idle status can be trusted."""
    leftovers: Leftovers | None = None
    steps: dict[str, UsedStep] = field(default_factory=dict)
    reservations: dict[str, Reservation] = field(default_factory=dict)

    def encode(self) -> bytes:
        """One line of JSON."""
        return msgspec.json.encode(self) + b"\n"


def decode_record(data: bytes) -> Record:
    """Read the first line. One that is damaged proves nothing about the bunker."""
    if not data:
        return Record()
    try:
        return msgspec.json.decode(data.partition(b"\n")[0], type=Record)
    except (ValueError, RecursionError):
        return Record(psbt_hash=UNKNOWN_PSBT)
