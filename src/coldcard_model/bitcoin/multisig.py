"""Enrolled multisig wallets: the set-up file, and whether a script belongs to one."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from embit import bip32
from embit.base import EmbitError

from ..errors import DeviceError, NotModelled
from . import paths
from .chain import Form
from .psbt import MAX_SIGNERS

_FORMS = {
    "p2sh": Form.P2SH,
    "p2wsh": Form.P2WSH,
    "p2sh-p2wsh": Form.P2SH_P2WSH,
    "p2wsh-p2sh": Form.P2SH_P2WSH,
}


class Origin(NamedTuple):
    fingerprint: bytes
    path: paths.Path


class ScriptMismatch(Exception):
    """The text is the firmware's."""


@dataclass(frozen=True)
class Wallet:
    name: str
    form: Form
    threshold: int
    cosigners: dict[bytes, tuple[paths.Path, bytes | None]]
    """Path and BIP-32 serialised xpub by fingerprint. Where the xpub is unknown, keys are taken on trust."""

    def covers(self, origins: Collection[Origin]) -> bool:
        def covered(origin: Origin) -> bool:
            known = self.cosigners.get(origin.fingerprint)
            return known is not None and origin.path[: len(known[0])] == known[0]

        return len(origins) == len(self.cosigners) and all(map(covered, origins))

    def fits(self, script: bytes, form: Form, origins: Collection[Origin]) -> bool:
        return (*quorum(script), form) == (
            self.threshold,
            len(self.cosigners),
            self.form,
        ) and self.covers(origins)

    def check_script(self, script: bytes, origins: dict[bytes, Origin]) -> None:
        pubkeys = _pubkeys(script)
        if quorum(script) != (self.threshold, len(self.cosigners)):
            raise ScriptMismatch("wrong M/N in script")
        unused = dict(self.cosigners)
        for position, pubkey in enumerate(pubkeys):
            if pubkey not in origins:
                raise ScriptMismatch("unexpected pubkey")
            fingerprint, path = origins[pubkey]
            wrong = f"pk#{position + 1} wrong"
            if fingerprint not in unused:
                raise ScriptMismatch(f"{wrong}, unknown XFP")
            account, xpub = unused.pop(fingerprint)
            if len(path) < len(account):
                raise ScriptMismatch(f"{wrong}, too shallow")
            below = path[len(account) :]
            if any(index & paths.HARDENED for index in below):
                raise ScriptMismatch("hard deriv")
            if xpub and _descendant(xpub, below).sec() != pubkey:
                tried = "/_" * len(account) + paths.show(below)[1:] if below else ""
                raise ScriptMismatch(f"{wrong}, tried: [{fingerprint.hex().upper()}{tried}]")
            if position and pubkey <= pubkeys[position - 1]:
                raise ScriptMismatch("BIP-67 violation")


def is_multisig(script: bytes) -> bool:
    return len(script) > 2 and script[-1] == 0xAE


def quorum(script: bytes) -> tuple[int, int]:
    return script[0] - 0x50, script[-2] - 0x50


def read_setup_file(text: str) -> Wallet:
    """Read the text file that a Coldcard exports and imports. Raises ValueError."""
    if "multi(" in text:
        raise NotModelled("multisig wallets given as descriptors; use the Coldcard set-up file")
    settings: dict[str, str] = {"format": "p2sh"}
    cosigners: dict[bytes, tuple[paths.Path, bytes | None]] = {}
    for line in text.splitlines():
        label, _, value = (
            part.strip() for part in re.sub(r"^#.*|#(?!\d).*", "", line).partition(":")
        )
        if re.fullmatch("[0-9A-Fa-f]{8}", label):
            try:
                path, xpub = (
                    paths.parse(paths.normalise(settings["derivation"])),
                    bip32.HDKey.from_base58(value),
                )
            except (KeyError, ValueError, DeviceError, EmbitError):
                raise ValueError(
                    f"multisig key {label} needs a Derivation line above it and a valid xpub"
                ) from None
            if xpub.depth != len(path) or xpub.is_private:
                raise ValueError(
                    f"multisig key {label} is not a public key at {settings['derivation']}"
                )
            cosigners[bytes.fromhex(label)] = path, xpub.serialize()
        else:
            settings[label.lower()] = value
    total = len(cosigners)
    policy = [
        int(digits) for digits in re.findall(r"\d+", settings.get("policy", f"{total} of {total}"))
    ]
    if len(policy) != 2 or not 1 <= policy[0] <= policy[1] == total <= MAX_SIGNERS:
        raise ValueError(f"the multisig Policy line does not fit its {total} keys")
    if settings["format"].lower() not in _FORMS:
        raise ValueError(f"the multisig Format must be one of {', '.join(_FORMS)}")
    name = settings.get("name") or f"{policy[0]}-of-{total}"
    return Wallet(name, _FORMS[settings["format"].lower()], policy[0], cosigners)


def _pubkeys(script: bytes) -> list[bytes]:
    if not is_multisig(script):
        raise ScriptMismatch("need CHECKMULTISIG")
    threshold, total = quorum(script)
    if not 1 <= threshold <= total <= MAX_SIGNERS:
        raise ScriptMismatch("M/N range")
    if len(script) != 3 + 34 * total:
        raise ScriptMismatch("bad len")
    pushes = [script[start : start + 34] for start in range(1, 34 * total, 34)]
    for push in pushes:
        if push[0] != 33 or push[1] not in (2, 3):
            raise ScriptMismatch("data" if push[0] != 33 else "Y val")
    return [push[1:] for push in pushes]


@lru_cache(maxsize=256)
def _descendant(xpub: bytes, below: paths.Path) -> bip32.HDKey:
    return _descendant(xpub, below[:-1]).child(below[-1]) if below else bip32.HDKey.parse(xpub)
