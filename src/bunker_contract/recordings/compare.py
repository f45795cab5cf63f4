"""Where the fake's answers differ from a recording's."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from coldcard_model import DEFAULT_FIRMWARE, FIRMWARES, Firmware

from ..analysis.summary.fitting import loaded_by_each
from .format import Json, reading_of, upload_in
from .masks import comparable, signatures_verify
from .replay import replay

# Facts about the machine and its past, which a live recording cannot set the fake up for.
_LOCAL_FACTS = {
    "sl_loaded",
    "tor_enabled",
    "tord_good",
    "onion_addr",
    "force_local_mode",
    "setup_mode",
}
# After these the bunker has read the device's status.
_REFRESHING_ACTIONS = ("GET /setup", "submit_psbt")
_ABSENT = "absent"
_EXCERPT_LEAD = 100
_EXCERPT_LENGTH = 300


async def compare(recording: Json, firmware: Firmware | None = None) -> list[str]:
    """One entry for each difference, on this firmware or else the one that the recording names."""
    if firmware:
        recording = _on_firmware(recording, firmware)
    return list(differences(recording, await replay(recording)))


class Comparison(NamedTuple):
    """A recording that names its firmware, and where the fake differs from it there."""

    recording: Json
    differences: list[str]


async def compare_on_best_fit(recording: Json, firmware: Firmware | None = None) -> Comparison:
    """As `compare`, but a live recording that names no firmware gets the one that differs least.

    A status leaves several open, which their previews and errors then tell apart.
    """
    if firmware:
        named = [_on_firmware(recording, firmware)]
    elif "firmware" in recording["device"]:
        named = [recording]
    else:
        named = [_on_firmware(recording, each) for each in _candidates(recording)]
    comparisons = []
    for each in named:
        comparisons.append(Comparison(each, await compare(each)))
        if not comparisons[-1].differences:
            break
    return min(comparisons, key=lambda comparison: len(comparison.differences))


def _on_firmware(recording: Json, firmware: Firmware) -> Json:
    device = recording["device"] | {"firmware": firmware.release}
    if firmware.hardware:
        device["hardware"] = True
    return recording | {"device": device}


def _candidates(recording: Json) -> list[Firmware]:
    """The modelled ones that fit the first status, or if none does, all that load the policy."""
    if "live" not in recording:
        return [DEFAULT_FIRMWARE]
    status = recording["initial_status"]
    loading = [policy.firmware for policy in loaded_by_each(recording["device"]["policy"])]
    modelled = [firmware for firmware in loading if firmware.release in FIRMWARES]
    reading = reading_of(status)
    fitting = [firmware for firmware in modelled if reading and firmware in reading.firmwares]
    return fitting or modelled or [DEFAULT_FIRMWARE]


def differences(real: Json, fake: Json) -> Iterator[str]:
    """How two recordings of the same inputs differ in what followed them."""
    live = "live" in real
    seedless = real["device"].get("mnemonic", "") is None
    statuses = _Statuses(real, fake)
    yield from statuses.new_differences("initial")
    uploaded = ""
    for number, (recorded, played) in enumerate(zip(real["steps"], fake["steps"], strict=True)):
        action = _action_of(recorded)
        place = f"step {number} ({action})"
        for key in ("socket", "response"):
            if recorded.get(key) != played.get(key):
                yield _describe(f"{place} {key}", recorded.get(key), played.get(key))
        real_replies = comparable(recorded.get("replies", []), seedless=seedless)
        fake_replies = comparable(played.get("replies", []), seedless=seedless)
        uploaded = upload_in(recorded) or uploaded
        if real_replies != fake_replies:
            yield _describe(f"{place} replies", real_replies, fake_replies)
        elif not seedless and recorded.get("replies") != played.get("replies"):
            sound = [
                signatures_verify(each.get("replies", []), uploaded) for each in (recorded, played)
            ]
            if sound[0] != sound[1]:
                yield _describe(f"{place} signatures verify", *sound)
        statuses.apply(recorded, played)
        # A live bunker's poll may refresh the status at any step.
        if not live or action in _REFRESHING_ACTIONS:
            yield from statuses.new_differences(place)


class _Statuses:
    """The recorded status and the fake's, step by step."""

    def __init__(self, real: Json, fake: Json) -> None:
        self._real = dict(real["initial_status"])
        self._fake = dict(fake["initial_status"])
        self._reported: set[str] = set()
        self._ignored: set[str] = set()
        if "live" in real:
            self._ignored = _LOCAL_FACTS | set(real["live"]["masked"])

    def apply(self, recorded: Json, played: Json) -> None:
        for status, step in (self._real, recorded), (self._fake, played):
            status.update(step["status_changes"])
            for key in step.get("status_removed", ()):
                del status[key]

    def new_differences(self, place: str) -> Iterator[str]:
        """A difference that lasts is reported where it begins."""
        keys = (self._real.keys() | self._fake.keys()) - self._ignored
        differing = {key for key in keys if self._real.get(key, ...) != self._fake.get(key, ...)}
        for key in sorted(differing - self._reported):
            real = self._real.get(key, _ABSENT)
            fake = self._fake.get(key, _ABSENT)
            yield _describe(f"{place} status {key}", real, fake)
        self._reported = differing


def _action_of(step: Json) -> str:
    sent = step.get("send")
    if isinstance(sent, dict):
        return str(sent.get("action", ""))
    return str(step.get("http") or step.get("event", ""))


def _describe(place: str, real: object, fake: object) -> str:
    """Both values, from a little before where they part."""
    recorded = json.dumps(real, sort_keys=True)
    played = json.dumps(fake, sort_keys=True)
    pairs = enumerate(zip(recorded, played, strict=False))
    fork = next((index for index, (one, other) in pairs if one != other), 0)
    start = max(fork - _EXCERPT_LEAD, 0)
    excerpt = slice(start, start + _EXCERPT_LENGTH)
    return f"{place}\n    recorded: {recorded[excerpt]}\n    the fake: {played[excerpt]}"
