"""Finding the descriptors in whatever a wallet program exported.

Most exports have descriptors somewhere among comments, prose or JSON. The Coldcard also has two
that give a wallet's parts instead, and those are put together here.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from coldcard_model import (
    DEFAULT_FIRMWARE,
    DescriptorFault,
    DeviceError,
    Form,
    SetupFile,
    fill_wallet_policy,
    paths,
    wrap,
)

_START = re.compile(r"\b(?:sh|wsh|pkh?|wpkh|tr|rawtr|combo|addr|raw|(?:sorted)?multi)\(")
_BRACKET = re.compile(r"[()]")
# A checksum may have been wrapped, within itself or onto a line of its own.
_CHECKSUM = re.compile(r"#(?:\s*[^\W_](?!\w*\()){8}\w*|#\w*|\s+#\w{8}(?!\S)")
_COMMENT_LINE = re.compile(r"^[^\S\n]*#(?!\w{8}\s*$).*", re.MULTILINE)
# The Coldcard lists its multisig keys as descriptors to be filled in.
_TEMPLATE = "multi(M,"
_SINGLE_KEY_ACCOUNTS = {
    "bip84": Form.P2WPKH,
    "bip49": Form.P2SH_P2WPKH,
    "bip44": Form.P2PKH,
    "bip86": Form.P2TR,
}
_BSMS = re.compile(r"BSMS 1\.0\s.*\s(?:/(\d+)/\*,\s*/(\d+)/\*|No path restrictions)\s+(\w+)", re.S)


class Export(NamedTuple):
    """What an export says of a wallet."""

    descriptors: list[str]
    """As they are written, with any checksum."""
    name: str | None = None
    """What the Coldcard calls it."""
    branches: str = "<0;1>"
    """What `/**` stands for."""
    first_address: str | None = None


def read_export(text: str) -> Export:
    """Raises ValueError, which never quotes the text."""
    if text.lstrip().startswith(("{", "[{", "[\n", "[ ", '["')):
        return _read_json(text)
    descriptors = list(_descriptors_in(text))
    if record := _BSMS.match(text.lstrip()):
        receiving, change, first_address = record.groups()
        return Export(descriptors, None, f"<{receiving or 0};{change or 1}>", first_address)
    if not descriptors and re.search(r"^\s*[0-9A-Fa-f]{8}\s*:", text, re.MULTILINE):
        return _read_setup_file(text)
    if not descriptors and _START.search(text):
        raise ValueError("its only descriptor is in a comment; in YAML, begin the value with |")
    return Export(descriptors)


def _descriptors_in(text: str) -> Iterator[str]:
    text = _COMMENT_LINE.sub("", text)
    at = 0
    while start := _START.search(text, at):
        at = _closing_bracket(text, start.start())
        if checksum := _CHECKSUM.match(text, at):
            at = checksum.end()
        descriptor = "".join(text[start.start() : at].split())
        if _TEMPLATE not in descriptor:
            yield descriptor


def _closing_bracket(text: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "(" else -1
        if depth == 0:
            if text[bracket.end() :].startswith(")"):
                raise ValueError("the descriptor has one closing bracket too many")
            return bracket.end()
    raise ValueError("the descriptor is cut short: a closing bracket is missing")


def _read_json(text: str) -> Export:
    try:
        document = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON: {error.msg}, line {error.lineno}") from None
    except (ValueError, RecursionError):
        raise ValueError("its JSON is nested too deeply, or has too long a number") from None
    name = None
    if isinstance(document, dict):
        try:
            document = fill_wallet_policy(document)
        except DescriptorFault:
            raise ValueError("its desc_template does not use keys_info once, in order") from None
        if "desc" in document and isinstance(document.get("name"), str):
            name = document["name"]
    texts = [each for each in _strings(document) if _START.match(each) and "pub" in each]
    descriptors = [descriptor for each in texts for descriptor in _descriptors_in(each)]
    return Export(descriptors or list(_accounts(document)), name)


def _strings(document: Any) -> Iterator[str]:
    pending = [document]
    for value in pending:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def _accounts(document: Any) -> Iterator[str]:
    """The Mk3's generic JSON gives each account's path and xpub, and no descriptor."""
    for section, form in _SINGLE_KEY_ACCOUNTS.items():
        match document:
            case {"xfp": str(fingerprint)}:
                match document.get(section):
                    case {"deriv": str(path), "xpub": str(xpub)}:
                        yield wrap(form, f"[{fingerprint}{path.removeprefix('m')}]{xpub}")


def _read_setup_file(text: str) -> Export:
    file = SetupFile()
    keys = []
    try:
        for fingerprint, xpub in file.read(text, DEFAULT_FIRMWARE):
            if file.derivation is None:
                raise ValueError("the set-up file has no Derivation line above its keys")
            keys.append(f"[{fingerprint.hex()}{paths.show(file.derivation)[1:]}]{xpub}")
    except DeviceError as error:
        raise ValueError(f"a Coldcard would refuse this set-up file: {error}") from None
    threshold, signers = file.policy or (len(keys), len(keys))
    if signers != len(keys):
        raise ValueError(f"the set-up file is for {signers} signers, and has {len(keys)} keys")
    descriptor = wrap(file.format, f"sortedmulti({threshold},{','.join(keys)})")
    return Export([descriptor], file.name or None)
