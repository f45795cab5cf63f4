"""BIP-32 paths as text, and the patterns by which a policy allows them.

The model has one spelling, `m/84h/1h/0h`. A firmware's own is used only for what it shows.
"""

import re
from collections.abc import Iterable
from string import whitespace

from ..errors import DeviceError
from ..firmware import DEFAULT_FIRMWARE, Firmware
from ..firmware.problems import PathProblem

Path = tuple[int, ...]

HARDENED = 0x8000_0000
MAX_DEPTH = 12
ANY = "any"
"""The pattern that allows every path."""

_ONE_SPELLING = str.maketrans("M'pPH", "mhhhh")
_ALPHABET = re.compile(r"m?[0-9/h]*")
_STEP = re.compile(r"(0|[1-9][0-9]{0,9})h?")
_STARS = ("*", "*h")


def normalise(text: str, firmware: Firmware = DEFAULT_FIRMWARE, *, wildcard: bool = False) -> str:
    """A path in the model's spelling. With `wildcard` its last step may be a star.

    Raises DeviceError.
    """
    if firmware.trims_paths:
        text = text.strip(whitespace)
    spelled = text.translate(_ONE_SPELLING)
    if spelled in ("", "m"):
        return "m"
    steps = spelled.removeprefix("m/").split("/")
    numbered = steps[:-1] if wildcard and steps[-1] in _STARS else steps
    if len(steps) > MAX_DEPTH or not all(map(_is_step, numbered)):
        raise _diagnose(spelled, steps, firmware)
    return "/".join(["m", *steps])


def _is_step(step: str) -> bool:
    found = _STEP.fullmatch(step)
    return found is not None and int(found[1]) < HARDENED


def _diagnose(spelled: str, steps: list[str], firmware: Firmware) -> DeviceError:
    """The firmware's complaint about a text that is no path: the broadest that applies."""
    if not (spelled.isascii() and spelled.isprintable()):
        return firmware.error(PathProblem.NOT_PRINTABLE)
    if not _ALPHABET.fullmatch(spelled):
        return firmware.error(PathProblem.BAD_CHARACTERS)
    if len(steps) > MAX_DEPTH:
        return firmware.error(PathProblem.TOO_DEEP)
    culprit = next(step for step in steps if not _is_step(step)).removesuffix("h")
    if not culprit:
        return firmware.error(PathProblem.EMPTY_STEP)
    return firmware.error(PathProblem.BAD_STEP, step=respell(culprit, firmware))


def parse(normalised: str) -> Path:
    """The indexes of a path that `normalise` gave."""
    return tuple(map(_index, normalised.split("/")[1:]))


def _index(step: str) -> int:
    if step.endswith("h"):
        return int(step[:-1]) + HARDENED
    return int(step)


def show(path: Path, firmware: Firmware = DEFAULT_FIRMWARE) -> str:
    """A path as this firmware writes it."""
    steps = ["m"]
    for index in path:
        mark = firmware.hardened_mark if index >= HARDENED else ""
        steps.append(f"{index % HARDENED}{mark}")
    return "/".join(steps)


def respell(normalised: str, firmware: Firmware) -> str:
    """A path or pattern as this firmware writes it."""
    return normalised.replace("h", firmware.hardened_mark)


def starred(path: str) -> str:
    """The pattern for a path and its siblings. A star is one last step, hardened or not."""
    parent, _, last = path.rpartition("/")
    return f"{parent}/*h" if last.endswith("h") else f"{parent}/*"


def allowed(path: str, patterns: Iterable[str]) -> bool:
    """Whether a normalised path fits one of a policy's patterns."""
    return not {ANY, path, starred(path)}.isdisjoint(patterns)
