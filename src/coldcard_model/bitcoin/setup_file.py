"""The Coldcard's multisig set-up file: lines of `label: value`, where a key's label is its seed."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..errors import DeviceError
from ..firmware import Firmware
from ..firmware.psbt_enrolment import EnrolmentProblem
from . import paths
from .chain import Form
from .psbt import MAX_SIGNERS

NO_FINGERPRINT = bytes(4)
BLANKS = " \t\n\r\v\f"

_FORMS = {
    "p2sh": Form.P2SH,
    "p2wsh": Form.P2WSH,
    "p2sh-p2wsh": Form.P2SH_P2WSH,
    "p2wsh-p2sh": Form.P2SH_P2WSH,
}
# A name may hold "#2": only the first # of a line counts, and not if a digit follows it.
_COMMENT = re.compile(r"^#.*|^([^#]*)#(?![0-9]).*")
_FINGERPRINT = re.compile("[0-9a-f]{8}")
_QUORUM = re.compile(r"([0-9]{1,9})[^0-9]*([0-9]{1,9})")


@dataclass
class SetupFile:
    """The settings of a set-up file, so far as it has been read."""

    name: str = ""
    policy: tuple[int, int] | None = None
    derivation: paths.Path | None = None
    format: Form = Form.P2SH

    def read(self, text: str, firmware: Firmware) -> Iterator[tuple[bytes, str]]:
        """Take in the settings, and stop at each key to give its fingerprint and text.

        A key has the last derivation above it. Other labels are ignored. Raises DeviceError.
        """
        for label, value in _entries(text):
            if label in _SETTINGS:
                setattr(self, label, _SETTINGS[label](value, firmware))
            elif _FINGERPRINT.fullmatch(label):
                yield bytes.fromhex(label), value


def _entries(text: str) -> Iterator[tuple[str, str]]:
    for line in text.split("\n"):
        line = _COMMENT.sub(r"\1", line).strip(BLANKS)
        label, colon, value = line.partition(":")
        if colon:
            yield label.lower(), value.strip(BLANKS)
        elif "pub" in line:
            yield NO_FINGERPRINT.hex(), line


def _name(value: str, firmware: Firmware) -> str:
    return value


def _policy(value: str, firmware: Firmware) -> tuple[int, int]:
    match = _QUORUM.search(value)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MAX_SIGNERS:
        raise firmware.error(EnrolmentProblem.BAD_POLICY_LINE)
    return int(match[1]), int(match[2])


def _derivation(value: str, firmware: Firmware) -> paths.Path:
    if not value:
        raise firmware.error(EnrolmentProblem.BLANK_DERIVATION_LINE)
    try:
        return paths.parse(paths.normalise(value, firmware))
    except DeviceError as error:
        raise firmware.error(EnrolmentProblem.BAD_DERIVATION_LINE, reason=str(error)) from None


def _format(value: str, firmware: Firmware) -> Form:
    if value.lower() not in _FORMS:
        raise firmware.error(EnrolmentProblem.BAD_FORMAT_LINE)
    return _FORMS[value.lower()]


_SETTINGS: dict[str, Callable[[str, Firmware], object]] = {
    "name": _name,
    "policy": _policy,
    "derivation": _derivation,
    "format": _format,
}
