"""Where the fake's answers differ from a recording's."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator

from coldcard_model.bitcoin import psbt as container

from .format import FORMAT, VARIES, Json
from .replay import replay

_PYTHONS_OWN_WORDS = re.compile("unpack|attribute|buffer API|codec|Invalid base64")
# Facts about the machine and its past, which a live recording cannot set the fake up for.
_LOCAL = {"sl_loaded", "tor_enabled", "tord_good", "onion_addr", "force_local_mode", "setup_mode"}


async def compare(recording: Json) -> list[str]:
    """One line for each difference. Raises ValueError for a format that this release does not know."""
    if recording.get("format", FORMAT) != FORMAT:
        raise ValueError(
            f"it is in format {recording['format']}, and this release reads format {FORMAT}"
        )
    return list(differences(recording, await replay(recording)))


def differences(real: Json, fake: Json) -> Iterator[str]:
    live, seedless = "live" in real, real["device"].get("mnemonic", "") is None
    ignored = _LOCAL | set(real["live"]["masked"]) if live else set()
    statuses = [dict(real["initial_status"]), dict(fake["initial_status"])]
    reported: set[str] = set()

    def status_differences(place: str) -> Iterator[str]:
        """A difference that lasts is reported where it begins."""
        one, other = statuses
        differing = {
            key for key in one.keys() | other.keys() if one.get(key, ...) != other.get(key, ...)
        } - ignored
        for key in sorted(differing - reported):
            yield _line(f"{place} status {key}", one.get(key, "absent"), other.get(key, "absent"))
        reported.intersection_update(differing)
        reported.update(differing)

    yield from status_differences("initial")
    for number, steps in enumerate(zip(real["steps"], fake["steps"], strict=True)):
        sent = steps[0].get("send")
        action = (
            sent.get("action", "")
            if isinstance(sent, dict)
            else steps[0].get("http") or steps[0].get("event", "")
        )
        place = f"step {number} ({action})"
        for key in ("socket", "response"):
            if steps[0].get(key) != steps[1].get(key):
                yield _line(f"{place} {key}", steps[0].get(key), steps[1].get(key))
        loose = any(
            _PYTHONS_OWN_WORDS.search(frame.get("html", ""))
            for frame in steps[0].get("replies", ())
        )
        replies = [
            [_essence(frame, loose, seedless) for frame in step.get("replies", ())]
            for step in steps
        ]
        if replies[0] != replies[1]:
            yield _line(f"{place} replies", *replies)
        for status, step in zip(statuses, steps, strict=True):
            status |= step["status_changes"]
            for key in step.get("status_removed", ()):
                del status[key]
        # A live bunker's poll may refresh the status at any step, so it is compared only where both are fresh.
        if not live or action in ("GET /setup", "submit_psbt"):
            yield from status_differences(place)


def _essence(frame: Json, loose: bool, seedless: bool) -> object:
    if "html" in frame:
        return frame | {
            "html": VARIES if loose else re.sub(r"\w+\.py:\d+", "FILE:LINE", frame["html"])
        }
    if seedless and "\n" in frame.get("vue_app_cb", {}).get("msg_signing_result", ""):
        return "a signed message"
    file = frame.get("local_download", {})
    if file.get("is_b64"):
        psbt = container.parse(b64decode(file["data"]))
        inputs = [_in_hex(each, hide_signatures=seedless) for each in psbt.inputs]
        return file | {"data": [_in_hex(psbt.globals), *inputs, *map(_in_hex, psbt.outputs)]}
    return (
        file | {"data": json.loads(file["data"])} if ".json" in file.get("filename", "") else frame
    )


def _in_hex(fields: dict[bytes, bytes], *, hide_signatures: bool = False) -> dict[str, str]:
    return {
        key.hex(): VARIES if hide_signatures and key[:1] == container.PARTIAL_SIG else value.hex()
        for key, value in fields.items()
    }


def _line(place: str, real: object, fake: object) -> str:
    texts = [json.dumps(each, sort_keys=True) for each in (real, fake)]
    fork = next(
        (index for index, pair in enumerate(zip(*texts, strict=False)) if pair[0] != pair[1]), 0
    )
    start = max(fork - 100, 0)
    return f"{place}\n    recorded: {texts[0][start : start + 300]}\n    the fake: {texts[1][start : start + 300]}"
