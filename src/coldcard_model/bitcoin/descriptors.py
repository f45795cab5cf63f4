"""Output descriptors (BIP-380) of the wallets that the model knows: one key, or plain multisig.

Text is read in two steps, because each firmware accepts other spellings: `read_expression` only
takes it apart, and `Expression.resolve` turns the parts into keys.
"""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from embit.descriptor.checksum import checksum as bip380_checksum

from ..errors import DeviceError
from ..firmware import DEFAULT_FIRMWARE
from ..firmware.psbt_enrolment import EnrolmentProblem
from . import paths
from .chain import OP_1, Form, locking_script
from .keys import Origin, Xpub

Branches = tuple[paths.Path, paths.Path]
"""The steps between an account's key and the index of an address: for receiving, and for change."""

USUAL_BRANCHES: Branches = ((0,), (1,))

_WRAPPERS = {
    Form.P2PKH: "pkh({})",
    Form.P2WPKH: "wpkh({})",
    Form.P2SH_P2WPKH: "sh(wpkh({}))",
    Form.P2TR: "tr({})",
    Form.P2SH: "sh({})",
    Form.P2WSH: "wsh({})",
    Form.P2SH_P2WSH: "sh(wsh({}))",
}
_MULTISIG_FORMS = (Form.P2SH, Form.P2WSH, Form.P2SH_P2WSH)
_SINGLE_KEY = re.compile(r"[^(),]+")
_MULTISIG = re.compile(r"(sorted)?multi\(([0-9]{1,9}),([^()]+)\)")
_KEY = re.compile(r"(?:\[([^\]]*)\])?([^/]*)(.*)", re.DOTALL)
_STEP = re.compile(r"([0-9]{1,10})|<([0-9]{1,10});([0-9]{1,10})>")
_PRINTABLE = re.compile(r"[ -~]*")


class DescriptorFault(Exception):
    """What is wrong with a descriptor, for a firmware or a config reader to put into words."""

    def __init__(self, problem: EnrolmentProblem, **fields: Any) -> None:
        super().__init__(problem.name)
        self.problem = problem
        self.fields = fields


class Address(NamedTuple):
    """What a PSBT must say of one address of a wallet. Taproot keys are x-only."""

    script: bytes
    redeem_script: bytes
    witness_script: bytes
    origins: dict[bytes, Origin]

    @property
    def first_origin(self) -> Origin:
        """That of the only key, or of the first cosigner."""
        return next(iter(self.origins.values()))


class AccountKey(NamedTuple):
    """One signer's key in a wallet."""

    origin: Origin
    xpub: Xpub | None
    """None if it is not known. Keys that claim to come from it are then taken on trust."""
    branches: Branches = USUAL_BRANCHES

    @property
    def known_xpub(self) -> Xpub:
        """Its xpub. Raises ValueError if that is not known."""
        if self.xpub is None:
            raise ValueError("the wallet's extended keys are not known")
        return self.xpub

    def __str__(self) -> str:
        fingerprint, path = self.origin
        steps = "".join(
            f"/{receiving}" if receiving == change else f"/<{receiving};{change}>"
            for receiving, change in zip(*self.branches, strict=True)
        )
        return f"[{fingerprint.hex()}{paths.show(path)[1:]}]{self.xpub}{steps}/*"


@dataclass(frozen=True)
class Descriptor:
    """A wallet's keys, and the kind of script that they make."""

    form: Form
    keys: tuple[AccountKey, ...]
    threshold: int = 1
    is_sorted: bool = True

    def __str__(self) -> str:
        inner = ",".join(map(str, self.keys))
        if self.is_multisig:
            function = "sortedmulti" if self.is_sorted else "multi"
            inner = f"{function}({self.threshold},{inner})"
        return wrap(self.form, inner)

    @property
    def is_multisig(self) -> bool:
        """True for a 1-of-1 script too."""
        return self.form in _MULTISIG_FORMS

    def address(self, change: bool, index: int) -> Address:
        """The receiving or change address with this index."""
        origins = {}
        pubkeys = []
        for key in self.keys:
            below = (*key.branches[change], index)
            pubkey = key.known_xpub.pubkey_at(below)
            if self.form is Form.P2TR:
                pubkey = pubkey[1:]
            origins[pubkey] = Origin(key.origin.fingerprint, key.origin.path + below)
            pubkeys.append(pubkey)
        payee = self.multisig_script(pubkeys) if self.is_multisig else pubkeys[0]
        return Address(locking_script(self.form, payee), *self._scripts(payee), origins)

    def multisig_script(self, pubkeys: list[bytes]) -> bytes:
        """The script of one key from each signer, given in the order of `keys`."""
        if self.is_sorted:
            pubkeys = sorted(pubkeys)
        pushes = b"".join(b"\x21" + pubkey for pubkey in pubkeys)
        return _small_number(self.threshold) + pushes + _small_number(len(pubkeys)) + b"\xae"

    def _scripts(self, payee: bytes) -> tuple[bytes, bytes]:
        """The redeem script and the witness script."""
        match self.form:
            case Form.P2SH_P2WPKH:
                return locking_script(Form.P2WPKH, payee), b""
            case Form.P2SH_P2WSH:
                return locking_script(Form.P2WSH, payee), payee
            case Form.P2WSH:
                return b"", payee
            case Form.P2SH:
                return payee, b""
        return b"", b""


class KeyExpression(NamedTuple):
    """A key as it is written: `[origin]key/steps`."""

    text: str
    origin: str | None
    key: str
    steps: tuple[str, ...]

    def resolve(self) -> AccountKey:
        """A key without steps has the usual branches. Raises DescriptorFault."""
        branches = self._branches()
        if self.key[1:4] != "pub":
            raise DescriptorFault(EnrolmentProblem.NOT_AN_XPUB)
        try:
            xpub = Xpub.from_text(self.key)
        except ValueError:
            raise DescriptorFault(EnrolmentProblem.UNREADABLE_XPUB) from None
        if self.origin is None:
            return AccountKey(Origin(xpub.fingerprint, ()), xpub, branches)
        return AccountKey(_read_origin(self.origin), xpub, branches)

    def _branches(self) -> Branches:
        if not self.steps:
            return USUAL_BRANCHES
        if any(step.endswith(("h", "H", "'", "h>", "'>")) for step in self.steps):
            raise DescriptorFault(EnrolmentProblem.HARDENED_BRANCH)
        if self.steps[-1] != "*":
            raise DescriptorFault(EnrolmentProblem.NOT_RANGED)
        pairs = [_read_step(step) for step in self.steps[:-1]]
        return tuple(pair[0] for pair in pairs), tuple(pair[1] for pair in pairs)


class Expression(NamedTuple):
    """A descriptor as it is written."""

    form: Form
    keys: tuple[KeyExpression, ...]
    threshold: int = 1
    is_sorted: bool = True

    def resolve(self) -> Descriptor:
        """Raises DescriptorFault."""
        if not 1 <= self.threshold <= len(self.keys):
            raise DescriptorFault(
                EnrolmentProblem.THRESHOLD_TOO_HIGH, threshold=self.threshold, count=len(self.keys)
            )
        keys = tuple(key.resolve() for key in self.keys)
        return Descriptor(self.form, keys, self.threshold, self.is_sorted)


def read_expression(body: str) -> Expression | None:
    """Take apart a descriptor without its checksum. None if it is of no form that is known here."""
    for form, wrapper in _WRAPPERS.items():
        start, end = wrapper.split("{}")
        if not (body.startswith(start) and body.endswith(end)):
            continue
        inner = body[len(start) : -len(end)]
        if form not in _MULTISIG_FORMS and _SINGLE_KEY.fullmatch(inner):
            return Expression(form, (read_key(inner),))
        if form in _MULTISIG_FORMS and (multisig := _MULTISIG.fullmatch(inner)):
            is_sorted, threshold, keys = multisig.groups()
            expressions = tuple(map(read_key, keys.split(",")))
            return Expression(form, expressions, int(threshold), bool(is_sorted))
    return None


def wrap(form: Form, inner: str) -> str:
    """The descriptor of this form around a key or a multisig function."""
    return _WRAPPERS[form].format(inner)


def read_key(text: str) -> KeyExpression:
    """Take apart one key."""
    origin, key, steps = _KEY.findall(text)[0]
    has_origin = text.startswith(f"[{origin}]")
    return KeyExpression(text, origin if has_origin else None, key, tuple(steps.split("/")[1:]))


def checksum(body: str) -> str:
    """The eight characters that follow a descriptor's `#`. Raises DescriptorFault."""
    if not _PRINTABLE.fullmatch(body):
        raise DescriptorFault(EnrolmentProblem.NOT_A_DESCRIPTOR)
    return str(bip380_checksum(body))


def without_checksum(text: str) -> str:
    """A descriptor's body, once any checksum has been verified. Raises DescriptorFault."""
    body, mark, given = text.partition("#")
    if mark and given != checksum(body):
        raise DescriptorFault(EnrolmentProblem.BAD_CHECKSUM, given=given, expected=checksum(body))
    return body


def fill_wallet_policy(document: dict[str, Any]) -> dict[str, Any]:
    """Give a BIP-388 wallet policy the `desc` that it stands for. Raises DescriptorFault."""
    template = document.get("desc_template")
    keys = document.get("keys_info")
    if not (isinstance(template, str) and isinstance(keys, list) and "name" in document):
        return document
    numbers = list(dict.fromkeys(re.findall("@([0-9]+)", template)))
    if len(numbers) != len(keys):
        raise DescriptorFault(EnrolmentProblem.POLICY_KEY_COUNT)
    if numbers != [str(number) for number in range(len(keys))]:
        raise DescriptorFault(EnrolmentProblem.POLICY_KEY_ORDER)
    filled = re.sub("@([0-9]+)", lambda match: str(keys[int(match[1])]), template)
    return {**document, "desc": filled.replace("/**", "/<0;1>/*")}


def _read_origin(text: str) -> Origin:
    fingerprint, slash, path = text.partition("/")
    if not re.fullmatch("[0-9A-Fa-f]{8}", fingerprint):
        raise DescriptorFault(EnrolmentProblem.BAD_FINGERPRINT)
    try:
        normalised = paths.normalise(f"m{slash}{path}", DEFAULT_FIRMWARE)
    except DeviceError as error:
        raise DescriptorFault(EnrolmentProblem.BAD_ORIGIN_PATH, reason=str(error)) from None
    return Origin(bytes.fromhex(fingerprint), paths.parse(normalised))


def _read_step(step: str) -> tuple[int, int]:
    """A step's number for receiving, and for change."""
    match = _STEP.fullmatch(step)
    numbers = [int(digits) for digits in match.groups() if digits] if match else []
    if not numbers or max(numbers) >= paths.HARDENED:
        raise DescriptorFault(EnrolmentProblem.BAD_BRANCHES)
    return numbers[0], numbers[-1]


def _small_number(number: int) -> bytes:
    return bytes([OP_1 - 1 + number] if number <= 16 else [1, number])
