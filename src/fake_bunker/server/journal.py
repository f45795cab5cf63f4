"""What crossed the wire lately, with secrets hidden."""

from collections import deque
from itertools import count
from typing import Any, Literal, NamedTuple

KEPT_ENTRIES = 1000
HIDDEN = "(hidden)"
_LONGEST_TEXT = 300

# How many leading arguments of an action may be shown. Any other action shows none.
_SHOWN_ARGUMENTS = {
    "_connected": 1,
    "auth_offer_guess": 2,
    "auth_set_name": 2,
    "create_user": 2,
    "delete_user": 1,
    "sign_message": 3,
    "submit_psbt": 4,
    "upload_psbt": 2,
}

Kind = Literal["http", "in", "out", "withheld", "closed", "fault"]
"""`withheld` is a reply that was never sent: a fault kept it back, or the socket had gone."""


class Entry(NamedTuple):
    """One line of the journal."""

    number: int
    connection: int
    """0 where there is no socket."""
    kind: Kind
    text: str

    def __str__(self) -> str:
        socket = f"#{self.connection}" if self.connection else ""
        return f"{self.number:4} {socket:4} {self.kind:8} {self.text}"


class Journal:
    """The latest requests, replies and faults. Pings and status pushes are left out."""

    def __init__(self) -> None:
        self.entries: deque[Entry] = deque(maxlen=KEPT_ENTRIES)
        self.connection_numbers = count(1)
        self._numbers = count(1)

    def __str__(self) -> str:
        return "\n".join(map(str, tuple(self.entries)))

    def successor(self) -> "Journal":
        """An empty journal that goes on with this one's numbers, so that a reader misses none."""
        journal = Journal()
        journal.connection_numbers = self.connection_numbers
        journal._numbers = self._numbers
        return journal

    def note(self, kind: Kind, text: str, connection: int = 0) -> Entry:
        """Add a line."""
        entry = Entry(next(self._numbers), connection, kind, text[:_LONGEST_TEXT])
        self.entries.append(entry)
        return entry


def describe_request(action: str | None, args: Any) -> str:
    """A frame from a client, without its secrets or its file."""
    if action is None:
        return "a frame without an action"
    if not isinstance(args, list):
        args = []
    shown = args[: _SHOWN_ARGUMENTS.get(action, 0)]
    hidden = [HIDDEN] * (len(args) - len(shown))
    return f"{action} {shown + hidden}"


def describe_reply(frame: dict[str, Any]) -> str:
    """A frame to a client, without its secrets or its file."""
    if "html" in frame:
        return f"{frame['selector']} {frame['html']}"
    if "local_download" in frame:
        return f"download {frame['local_download']['filename']}"
    return " ".join([*frame, *frame.get("vue_app_cb", ())])
