"""The wallet that a descriptor or an exported file describes, or exactly what it lacks."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from coldcard_model import (
    USUAL_BRANCHES,
    AccountKey,
    Branches,
    Chain,
    Descriptor,
    DescriptorFault,
    EnrolmentProblem,
    Expression,
    Form,
    read_expression,
    script_of,
    without_checksum,
)
from fake_bunker import DescriptorAccount

from .descriptor_exports import Export, read_export

MAX_EXPORT_SIZE = 1_000_000

_EXAMPLE = "wpkh([fingerprint/84h/0h/0h]xpub…/<0;1>/*)"
_PRIVATE_KEY = re.compile(r"[xtyzuvYZUV]prv[1-9A-Za-z]{20}|[(\],][KLc59][1-9A-Za-z]{50,51}[,)]")
_EXTENDED_KEY = re.compile(r"[xtyzuvYZUV]pub[1-9A-Za-z]{20}")
# What word processors and PDF viewers do to a descriptor.
_TYPOGRAPHY = str.maketrans("\u2019\u2018\u2032\r", "'''\n", "\ufeff\u200b\u00ad")
# Of several accounts of one seed, any will do for probes. Every firmware spends the first.
_PREFERRED_FORMS = (Form.P2WPKH, Form.P2SH_P2WPKH, Form.P2PKH, Form.P2TR)

_COMPLAINTS = {
    EnrolmentProblem.BAD_CHECKSUM: (
        "the descriptor does not match its checksum, so it has a typo or was edited; "
        "export it again"
    ),
    EnrolmentProblem.NOT_A_DESCRIPTOR: "the descriptor has a character that is not ASCII",
    EnrolmentProblem.THRESHOLD_TOO_HIGH: "it asks for {threshold} signatures from {count} keys",
    EnrolmentProblem.NOT_AN_XPUB: "each key must be an xpub, and one is not",
    EnrolmentProblem.UNREADABLE_XPUB: "an xpub has a typo or is cut short",
    EnrolmentProblem.BAD_FINGERPRINT: "a key's [fingerprint/path] must begin with 8 hex digits",
    EnrolmentProblem.BAD_ORIGIN_PATH: "a key's [fingerprint/path] has a bad path: {reason}",
    EnrolmentProblem.HARDENED_BRANCH: (
        "a hardened step follows an xpub, and only the private key could derive that; "
        "export the account's own xpub"
    ),
    EnrolmentProblem.NOT_RANGED: "a key names one address; end it with /<0;1>/* for the wallet",
    EnrolmentProblem.BAD_BRANCHES: "the steps after an xpub must be like /<0;1>/* or /0/*",
}


@dataclass(frozen=True)
class WalletDescriptor:
    """A wallet whose addresses can be derived, and put into PSBTs with their key paths."""

    descriptor: Descriptor
    chain: Chain
    name: str | None = None
    """What the Coldcard calls it, if the export says."""

    @property
    def text(self) -> str:
        """One descriptor for both its branches."""
        return str(self.descriptor)

    @property
    def account(self) -> DescriptorAccount:
        """Its addresses, for `build_psbt`."""
        return DescriptorAccount(self.text)


def read_descriptor_file(path: Path) -> WalletDescriptor:
    """`read_descriptor` for a file. Raises ValueError or OSError."""
    with path.open("rb") as file:
        raw = file.read(MAX_EXPORT_SIZE + 1)
    if len(raw) > MAX_EXPORT_SIZE:
        raise ValueError(f"a wallet's export has at most {MAX_EXPORT_SIZE:,} bytes")
    return read_descriptor(raw.decode(json.detect_encoding(raw), errors="replace"))


def read_descriptor(text: str) -> WalletDescriptor:
    """Read a descriptor, or an export of Sparrow, Specter, Bitcoin Core, BIP-129 or a Coldcard.

    Raises ValueError. Neither it nor its traceback shows the text, which might hold a secret.
    """
    __tracebackhide__ = True
    try:
        return _read(text)
    except DescriptorFault as fault:
        complaint = _COMPLAINTS[fault.problem].format_map(fault.fields)
    except ValueError as error:
        complaint = str(error)
    raise ValueError(complaint)


def _read(text: str) -> WalletDescriptor:
    if len(text) > MAX_EXPORT_SIZE:
        raise ValueError(f"a wallet's export has at most {MAX_EXPORT_SIZE:,} bytes")
    if _PRIVATE_KEY.search(text):
        raise ValueError("it holds a private key; export the public descriptor")
    export = read_export(text.replace("\r\n", "\n").translate(_TYPOGRAPHY))
    if not export.descriptors and _EXTENDED_KEY.search(text):
        raise ValueError(f"it has an xpub but no script type around it, as in {_EXAMPLE}")
    if not export.descriptors:
        raise ValueError(f"it holds no descriptor such as {_EXAMPLE}")
    descriptors = [_resolve(each, export) for each in dict.fromkeys(export.descriptors)]
    descriptor = _choose(_join_branches(descriptors))
    if export.first_address:
        descriptor = _confirmed(descriptor, export.first_address)
    mainnet = all(key.xpub and key.xpub.mainnet for key in descriptor.keys)
    return WalletDescriptor(descriptor, "BTC" if mainnet else "XTN", export.name)


def _resolve(text: str, export: Export) -> Descriptor:
    # These two spellings, of BIP-129 and Specter, are covered by the checksum as they stand.
    body = without_checksum(text).replace("/**", f"/{export.branches}/*")
    body = re.sub(r"/\{([0-9]+),([0-9]+)\}/", r"/<\1;\2>/", body)
    expression = read_expression(body)
    if expression is None:
        raise ValueError(
            "the descriptor is not pkh(), wpkh(), sh(wpkh()), tr() of one key, or multi() or "
            "sortedmulti() in sh() or wsh(); Taproot script paths and miniscript are not modelled"
        )
    descriptor = expression.resolve()
    _check_keys(expression, descriptor)
    return descriptor


def _check_keys(expression: Expression, descriptor: Descriptor) -> None:
    networks = set()
    for number, (written, key) in enumerate(zip(expression.keys, descriptor.keys, strict=True), 1):
        xpub = key.known_xpub
        networks.add(xpub.mainnet)
        if written.origin is None and xpub.depth:
            raise ValueError(f"key {number} lacks its origin, the [fingerprint/path] in front")
        if not any(key.origin.fingerprint):
            raise ValueError(f"key {number} has the placeholder 00000000 for its fingerprint")
        if len(key.origin.path) != xpub.depth:
            raise ValueError(
                f"key {number} is {xpub.depth} steps below its seed, "
                f"but the path in its [fingerprint/path] has {len(key.origin.path)}"
            )
    if len(networks) > 1:
        raise ValueError("it mixes mainnet and testnet keys")


def _join_branches(descriptors: list[Descriptor]) -> list[Descriptor]:
    """One descriptor for each wallet, from those for receiving, for change, and for both."""
    wallets: dict[Descriptor, list[Descriptor]] = defaultdict(list)
    for descriptor in descriptors:
        wallet = _with_branches(descriptor, USUAL_BRANCHES)
        if wallet.is_sorted:
            wallet = replace(wallet, keys=tuple(sorted(wallet.keys)))
        wallets[wallet].append(descriptor)
    return [_joined(group) for group in wallets.values()]


def _joined(group: list[Descriptor]) -> Descriptor:
    first = group[0]
    keys = []
    for key in first.keys:
        copies = [other for each in group for other in each.keys if other.xpub == key.xpub]
        keys.append(key._replace(branches=_both_branches(copies)))
    return replace(first, keys=tuple(keys))


def _both_branches(copies: list[AccountKey]) -> Branches:
    """A wallet that gives only one of the usual branches has the other as well."""
    branches = list(dict.fromkeys(branch for key in copies for branch in key.branches))
    if set(branches) <= set(USUAL_BRANCHES):
        return USUAL_BRANCHES
    if len(branches) > 2 or len(branches[0]) != len(branches[-1]):
        raise ValueError("its descriptors do not agree on one receiving and one change branch")
    return branches[0], branches[-1]


def _with_branches(descriptor: Descriptor, branches: Branches) -> Descriptor:
    keys = tuple(key._replace(branches=branches) for key in descriptor.keys)
    return replace(descriptor, keys=keys)


def _choose(wallets: list[Descriptor]) -> Descriptor:
    if len(wallets) == 1:
        return wallets[0]
    seeds = {wallet.keys[0].origin.fingerprint for wallet in wallets}
    if len(seeds) == 1 and not any(wallet.is_multisig for wallet in wallets):
        return min(wallets, key=lambda wallet: _PREFERRED_FORMS.index(wallet.form))
    listed = [f"{each.form} of {each.keys[0].origin.fingerprint.hex()}" for each in wallets[:4]]
    raise ValueError(f"it describes several wallets ({', '.join(listed)}); give only one")


def _confirmed(descriptor: Descriptor, first_address: str) -> Descriptor:
    """Hold a BIP-129 record to its address. Some programs write `/*` for the usual branches."""
    for reading in (descriptor, _with_branches(descriptor, USUAL_BRANCHES)):
        if reading.address(False, 0).script == script_of(first_address):
            return reading
    raise ValueError("the BIP-129 record's address is not the first one of its descriptor")
