"""Reading a multisig wallet's keys from what a person gives the device, and vetting each key."""

import json
import re
from dataclasses import dataclass

from ..errors import DeviceError, NotModelled
from ..firmware import Firmware
from ..firmware.psbt_enrolment import EnrolmentProblem
from ..firmware.psbt_traits import Importer
from . import paths
from .chain import Chain
from .descriptors import (
    USUAL_BRANCHES,
    AccountKey,
    Descriptor,
    DescriptorFault,
    KeyExpression,
    checksum,
    fill_wallet_policy,
    read_expression,
    without_checksum,
)
from .keys import Keyring, Origin, Xpub
from .psbt import MAX_SIGNERS
from .setup_file import BLANKS, NO_FINGERPRINT, SetupFile

_XPUB = re.compile(".pub[A-Za-z0-9]+")
_DESCRIPTOR_WORD = re.compile(r"(pk|pkh|tr|addr|raw|combo|sh|multi|multi_a)\(")
_MINISCRIPT = re.compile(r"(tr|wsh|sh|pkh|wpkh)\((?!(wsh\()?(sorted)?multi\().*\)")
_PLAIN_STEPS = (("0", "*"), ("<0;1>", "*"), ("<1;0>", "*"))
_JSON_NAME_LENGTHS = range(2, 41)
_MAX_DESCRIPTOR_SIGNERS = 20


@dataclass(frozen=True)
class WalletImporter:
    """One device's reader of wallets. Its methods raise DeviceError."""

    keys: Keyring
    chain: Chain
    firmware: Firmware

    def read(self, text: str) -> tuple[str, Descriptor]:
        """The name, which may be empty, and the wallet."""
        try:
            return self._read(text)
        except DescriptorFault as fault:
            raise self.firmware.error(fault.problem, **fault.fields) from None

    def _read(self, text: str) -> tuple[str, Descriptor]:
        importer = self.firmware.psbt.importer
        if importer is Importer.SETUP_FILE:
            return self._setup_file("", text)
        name, text = self._unwrap_json(text)
        lines = [line.strip(BLANKS) for line in text.split("\n")]
        joined = "".join(line for line in lines if not line.startswith("#"))
        if importer is Importer.DESCRIPTOR:
            return self._any_descriptor(name, joined)
        if _DESCRIPTOR_WORD.search(joined):
            return name, self._sorted_descriptor(joined)
        return self._setup_file(name, text)

    def _unwrap_json(self, text: str) -> tuple[str, str]:
        try:
            document = json.loads(text)
        except (ValueError, RecursionError):
            return "", text
        if not isinstance(document, dict):
            raise self.firmware.error(EnrolmentProblem.NO_DESCRIPTOR_KEY)
        if self.firmware.psbt.importer is Importer.DESCRIPTOR:
            document = fill_wallet_policy(document)
        if "desc" not in document:
            raise self.firmware.error(EnrolmentProblem.NO_DESCRIPTOR_KEY)
        if not document["desc"]:
            raise self.firmware.error(EnrolmentProblem.EMPTY_DESCRIPTOR_KEY)
        name = document.get("name", "")
        if "name" in document and not (isinstance(name, str) and len(name) in _JSON_NAME_LENGTHS):
            raise self.firmware.error(EnrolmentProblem.JSON_NAME_LENGTH)
        return name, str(document["desc"])

    def _setup_file(self, name: str, text: str) -> tuple[str, Descriptor]:
        file = SetupFile()
        signers = tuple(
            self._vetted(fingerprint, file.derivation, self._find_xpub(value))
            for fingerprint, value in file.read(text, self.firmware)
        )
        if not signers:
            raise self.firmware.error(EnrolmentProblem.NO_KEYS)
        threshold, total = file.policy or (len(signers), len(signers))
        if total > MAX_SIGNERS:
            raise self.firmware.error(EnrolmentProblem.QUORUM_RANGE)
        if total != len(signers):
            raise self.firmware.error(EnrolmentProblem.KEY_COUNT, count=total)
        return file.name or name, Descriptor(file.format, signers, threshold)

    def _sorted_descriptor(self, text: str) -> Descriptor:
        """What the firmwares with set-up files take: such a file's content, as a descriptor."""
        body = without_checksum(text).rstrip(")")
        expression = read_expression(body + ")" * body.count("("))  # it counts no brackets
        if expression is None or "multi(" not in body:
            raise DescriptorFault(EnrolmentProblem.NOT_A_DESCRIPTOR)
        for key in expression.keys:
            _require_plain(key)
        if expression.threshold == 0 or len(expression.keys) > MAX_SIGNERS:
            raise DescriptorFault(EnrolmentProblem.QUORUM_RANGE)
        descriptor = expression.resolve()
        signers = tuple(self._vetted(*key.origin, key.known_xpub) for key in descriptor.keys)
        if not descriptor.is_sorted:
            raise DescriptorFault(EnrolmentProblem.UNSORTED)
        return Descriptor(descriptor.form, signers, descriptor.threshold)

    def _any_descriptor(self, name: str, text: str) -> tuple[str, Descriptor]:
        body = without_checksum(text)
        if _MINISCRIPT.fullmatch(body):
            raise NotModelled("miniscript and Taproot wallets, only multi() and sortedmulti()")
        expression = read_expression(body)
        if expression is None:
            detail = "this firmware enrols wallets as descriptors, and takes no set-up file"
            raise DescriptorFault(EnrolmentProblem.NOT_A_DESCRIPTOR, detail=detail)
        written = expression.resolve()
        signers = tuple(map(_with_two_branches, written.keys))
        if len(signers) > _MAX_DESCRIPTOR_SIGNERS:
            raise DescriptorFault(EnrolmentProblem.QUORUM_RANGE)
        if len({(key.known_xpub.pubkey, key.branches) for key in signers}) < len(signers):
            raise DescriptorFault(EnrolmentProblem.REPEATED_KEY)
        for key in signers:
            self._vet_descriptor_key(key.origin, key.known_xpub)
        receiving, change = zip(*(key.branches for key in signers), strict=True)
        if not set(receiving).isdisjoint(change):
            raise DescriptorFault(EnrolmentProblem.OVERLAPPING_BRANCHES)
        descriptor = Descriptor(written.form, signers, written.threshold, written.is_sorted)
        return name or text.partition("#")[2] or checksum(str(descriptor)), descriptor

    def _find_xpub(self, text: str) -> Xpub:
        match = _XPUB.search(text)
        try:
            return Xpub.from_text(match[0] if match else "")
        except ValueError:
            raise self.firmware.error(EnrolmentProblem.UNREADABLE_XPUB) from None

    def _vetted(self, fingerprint: bytes, path: paths.Path | None, xpub: Xpub) -> AccountKey:
        """A key one step below its seed tells its own origin, so that may be left out."""
        self._require_chain(xpub)
        if xpub.depth == 1:
            own_path = (xpub.step,)
            if fingerprint not in (NO_FINGERPRINT, xpub.parent):
                raise self.firmware.error(EnrolmentProblem.WRONG_FINGERPRINT)
            if path is not None and path != own_path:
                own, stated = (paths.show(each, self.firmware) for each in (own_path, path))
                raise self.firmware.error(EnrolmentProblem.OTHER_STEP, own=own, stated=stated)
            fingerprint = xpub.parent
            path = own_path
        if fingerprint == NO_FINGERPRINT:
            raise self.firmware.error(EnrolmentProblem.NO_FINGERPRINT)
        if path is None:
            raise self.firmware.error(EnrolmentProblem.NO_DERIVATION)
        origin = Origin(fingerprint, path)
        self._require_depth(origin, xpub)
        self._require_ours_if_claimed(origin, xpub)
        return AccountKey(origin, xpub)

    def _vet_descriptor_key(self, origin: Origin, xpub: Xpub) -> None:
        self._require_chain(xpub)
        if origin.path:
            self._require_depth(origin, xpub)
        if xpub.depth == 0 and origin.fingerprint != xpub.fingerprint:
            raise self.firmware.error(EnrolmentProblem.WRONG_MASTER_FINGERPRINT)
        if xpub.depth == 1 and origin.fingerprint != xpub.parent:
            raise self.firmware.error(EnrolmentProblem.WRONG_FINGERPRINT)
        self._require_ours_if_claimed(origin, xpub)

    def _require_chain(self, xpub: Xpub) -> None:
        if not xpub.is_for(self.chain):
            detail = f"the device is on {self.chain}, and a key is not"
            raise self.firmware.error(EnrolmentProblem.OTHER_CHAIN, detail=detail)

    def _require_depth(self, origin: Origin, xpub: Xpub) -> None:
        if len(origin.path) != xpub.depth:
            raise self._key_error(EnrolmentProblem.WRONG_DEPTH, origin, xpub)

    def _require_ours_if_claimed(self, origin: Origin, xpub: Xpub) -> None:
        claimed = origin.fingerprint == self.keys.fingerprint
        if claimed and self.keys.pubkey(origin.path) != xpub.pubkey:
            raise self._key_error(EnrolmentProblem.NOT_OUR_KEY, origin, xpub)

    def _key_error(self, problem: EnrolmentProblem, origin: Origin, xpub: Xpub) -> DeviceError:
        return self.firmware.error(
            problem,
            fingerprint=origin.fingerprint.hex().upper(),
            path=paths.show(origin.path, self.firmware)[2:],
            steps=len(origin.path),
            depth=xpub.depth,
        )


def _require_plain(key: KeyExpression) -> None:
    if key.origin is None:
        raise DescriptorFault(EnrolmentProblem.NO_KEY_ORIGIN, key=key.text)
    if not key.key.startswith(("xpub", "tpub")):
        raise DescriptorFault(EnrolmentProblem.NOT_AN_XPUB)
    if any("h" in step or "'" in step for step in key.steps):
        raise DescriptorFault(EnrolmentProblem.HARDENED_BRANCH)
    if key.steps not in _PLAIN_STEPS:
        raise DescriptorFault(EnrolmentProblem.BAD_BRANCHES)


def _with_two_branches(key: AccountKey) -> AccountKey:
    """`/0/*` stands for both usual branches. Any other key must name its two."""
    receiving, change = key.branches
    if receiving == change == (0,):
        return key._replace(branches=USUAL_BRANCHES)
    if receiving == change:
        raise DescriptorFault(EnrolmentProblem.BAD_BRANCHES)
    if len(receiving) > 1:
        raise NotModelled("keys with more than two steps after the xpub")
    return key
