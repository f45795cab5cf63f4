"""The recordings' format, as far as writing and playing share it. fixtures/README.md has it all."""

import json
from pathlib import Path
from typing import Any

from ..analysis.summary.reader import Reading, read_status

Json = dict[str, Any]

FORMAT = 1
MAX_RECORDING_BYTES = 20_000_000
MAX_DEPTH = 32
VARIES = "*"
"""Stands for a value that differs from one run to the next."""

_VOLATILE = ("hsm.uptime", "hsm.period_ends", "hsm.next_local_code", "local_code")


def read_recording(path: Path) -> Json:
    """Raises OSError, and ValueError for a file past the limits or of an unknown format."""
    with path.open("rb") as file:
        content = file.read(MAX_RECORDING_BYTES + 1)
    if len(content) > MAX_RECORDING_BYTES:
        raise ValueError(f"it is larger than {MAX_RECORDING_BYTES:,} bytes")
    too_deep = ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
    try:
        recording = json.loads(content)
    except RecursionError:
        raise too_deep from None
    if _depth(recording) > MAX_DEPTH:
        raise too_deep
    if not isinstance(recording, dict):
        raise ValueError("it is not a JSON object")
    version = recording.get("format", FORMAT)
    if version != FORMAT:
        raise ValueError(f"it is in format {version!r}, and this release reads format {FORMAT}")
    for key in "device", "bunker", "initial_status", "steps":
        if key not in recording:
            raise ValueError(f"it has no `{key}`")
    return recording


def _depth(value: object) -> int:
    depth = 0
    level = [value]
    while containers := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    return depth


def flat_status(status: Json) -> Json:
    """A status as it is recorded: `hsm` flattened to `hsm.*`, and what varies masked."""
    flat = {key: value for key, value in status.items() if key != "hsm"}
    flat |= {f"hsm.{key}": value for key, value in status["hsm"].items()}
    if "hsm.users" in flat:
        flat["hsm.users"] = sorted(flat["hsm.users"])
    return flat | {key: VARIES for key in _VOLATILE if flat.get(key) is not None}


def reading_of(status: Json) -> Reading | None:
    """What a recorded status shows of its policy and firmware."""
    users = tuple(status.get("hsm.users") or ())
    return read_status(status.get("hsm.summary") or "", status.get("hsm.policy_hash"), users)


def upload_in(step: Json) -> str | None:
    """The PSBT that a step uploads, in base64."""
    match step.get("send"):
        case {"action": "upload_psbt", "args": [_, _, str(encoded)]}:
            return encoded
    return None


def status_delta(before: Json, after: Json) -> Json:
    """The keys of a step that say how the status changed."""
    changes = {key: now for key, now in after.items() if (key, now) not in before.items()}
    delta: Json = {"status_changes": changes}
    if removed := sorted(before.keys() - after.keys()):
        delta["status_removed"] = removed
    return delta


def reply(text: str | bytes) -> Json | None:
    """A frame as it is recorded, or None for a pong or a status push."""
    frame: Json = json.loads(text)
    if "_pong" in frame or "update_status" in frame.get("vue_app_cb", {}):
        return None
    if "show_flash_msg" in frame:
        frame["show_flash_msg"] = VARIES
    return frame
