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

Kind = Literal["http", "in", "out", "fault"]


class Entry(NamedTuple):
    number: int
    connection: int
    """0 where there is no socket."""
    kind: Kind
    text: str

    def __str__(self) -> str:
        return f"{self.number:4} {f'#{self.connection}' if self.connection else '':4} {self.kind:5} {self.text}"


class Journal:
    def __init__(self) -> None:
        self.entries: deque[Entry] = deque(maxlen=KEPT_ENTRIES)
        self.connection_numbers = count(1)
        self._numbers = count(1)

    def __str__(self) -> str:
        return "\n".join(map(str, tuple(self.entries)))

    def note(self, kind: Kind, text: str, connection: int = 0) -> None:
        self.entries.append(Entry(next(self._numbers), connection, kind, text[:_LONGEST_TEXT]))

    def received(self, connection: int, frame: Any) -> None:
        action, args = (
            (frame.get("action"), frame.get("args")) if isinstance(frame, dict) else (None, None)
        )
        if not isinstance(action, str):
            return self.note("in", "a frame without an action", connection)
        args = args if isinstance(args, list) else []
        shown = args[: _SHOWN_ARGUMENTS.get(action, 0)]
        return self.note(
            "in", f"{action} {shown + [HIDDEN] * (len(args) - len(shown))}", connection
        )

    def sent(self, connection: int, frame: dict[str, Any]) -> None:
        if "html" in frame:
            text = f"{frame['selector']} {frame['html']}"
        elif "local_download" in frame:
            text = f"download {frame['local_download']['filename']}"
        else:
            text = " ".join([*frame, *frame.get("vue_app_cb", ())])
        self.note("out", text, connection)
