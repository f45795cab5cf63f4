"""BIP-32 paths in the firmware's spelling, `m/84h/1h/0h`, and its path patterns."""

import re
from collections.abc import Iterable

from ..errors import DeviceError
from ..firmware import DEFAULT_FIRMWARE, Firmware

Path = tuple[int, ...]

HARDENED = 0x8000_0000
MAX_DEPTH = 12


def require_printable(text: str) -> None:
    if not (text.isascii() and text.isprintable()):
        raise DeviceError("must be ascii printable")


def normalise(text: str, firmware: Firmware = DEFAULT_FIRMWARE, *, wildcard: bool = False) -> str:
    text = text.strip(" \t\n\r\v\f")
    require_printable(text)
    text = re.sub("[p']", "h", text.lower())
    if not re.fullmatch(r"m?[0-9/h]*" + (r"(\*h?)?" if wildcard else ""), text):
        raise DeviceError("invalid characters in path")
    parts = text.split("/") if text else []
    if parts[:1] == ["m"]:
        del parts[0]
    if len(parts) > MAX_DEPTH:
        raise DeviceError("too deep")
    for part in parts:
        index = part.removesuffix("h")
        if not index:
            raise DeviceError("empty path component")
        if index != "*" and not (
            re.fullmatch("0|[1-9][0-9]{0,9}", index) and int(index) < HARDENED
        ):
            raise DeviceError(f"bad component: {index}")
    return "/".join(["m", *parts])


def parse(normalised: str) -> Path:
    return tuple(
        int(part[:-1]) | HARDENED if part[-1] == "h" else int(part)
        for part in normalised.split("/")[1:]
    )


def show(path: Path, firmware: Firmware = DEFAULT_FIRMWARE) -> str:
    return "/".join(
        ["m", *(f"{index - HARDENED}h" if index & HARDENED else str(index) for index in path)]
    )


def starred(path: str) -> str:
    """The pattern for a path and its siblings: `*` stands for one last element, as hardened as the star is."""
    return path.rpartition("/")[0] + ("/*h" if path.endswith("h") else "/*")


def allowed(path: str, patterns: Iterable[str]) -> bool:
    return not {"any", path, starred(path)}.isdisjoint(patterns)
