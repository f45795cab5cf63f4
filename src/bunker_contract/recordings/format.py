"""The parts of the recordings' format that writing and playing share. fixtures/README.md describes the whole."""

import json
from typing import Any

Json = dict[str, Any]

FORMAT = 1
VARIES = "*"
_VOLATILE = ("hsm.uptime", "hsm.period_ends", "hsm.next_local_code", "local_code")


def flat_status(status: Json) -> Json:
    flat = {key: value for key, value in status.items() if key != "hsm"}
    flat |= {
        f"hsm.{key}": sorted(value) if key == "users" else value
        for key, value in status["hsm"].items()
    }
    return flat | {key: VARIES for key in _VOLATILE if flat.get(key) is not None}


def status_delta(before: Json, after: Json) -> Json:
    delta: Json = {
        "status_changes": {
            key: now for key, now in after.items() if (key, now) not in before.items()
        }
    }
    removed = sorted(before.keys() - after.keys())
    return delta | ({"status_removed": removed} if removed else {})


def reply(text: str | bytes) -> Json | None:
    """A frame as it is recorded, or None for a pong or a status push."""
    frame: Json = json.loads(text)
    if "_pong" in frame or "update_status" in frame.get("vue_app_cb", {}):
        return None
    return frame | ({"show_flash_msg": VARIES} if "show_flash_msg" in frame else {})
