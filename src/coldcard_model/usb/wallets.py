"""The commands about keys, addresses and multisig wallets."""

from struct import unpack_from

from ..bitcoin.chain import Form
from ..bitcoin.keys import Origin
from ..bitcoin.multisig import Wallet
from ..firmware.usb_profiles import UsbProblem
from .state import PortState
from .values import (
    ADDRESS_FORMATS,
    LONGEST_WALLET_NAME,
    OKAY,
    json_reply,
    number_reply,
    text_of,
    text_reply,
)

_OLD_TAPROOT_FORMAT = 0x17
_SCRIPT_FLAG = 0x08
_MINISCRIPT_SIZES = range(101, 20_001)


def xpub(state: PortState, path: bytes) -> bytes:
    """`xpub`: the extended public key at a path."""
    return text_reply(state.device.xpub(text_of(path)))


def show_address(state: PortState, code: int, path: bytes) -> bytes:
    """`show`: a single key's address."""
    form = ADDRESS_FORMATS.get(code)
    if code == _OLD_TAPROOT_FORMAT:
        form = Form.P2TR
    if form is None or code & _SCRIPT_FLAG:
        raise state.firmware.error(UsbProblem.UNKNOWN_ADDRESS_FORMAT)
    if not state.firmware.usb.address_clears_screen:
        state.require_idle(but="address")
    address = state.device.show_address(text_of(path), form)
    state.request = None
    return text_reply(address)


def show_multisig_address(
    state: PortState, code: int, threshold: int, signers: int, script_size: int, rest: bytes
) -> bytes:
    """`p2sh`: the address of a script, which is followed by the origins of its keys."""
    state.device.require_shared_multisig_addresses()
    is_plausible = 1 <= threshold <= signers <= 20 and 30 <= script_size <= min(520, len(rest))
    state.require(code & _SCRIPT_FLAG and is_plausible, UsbProblem.UNEXPLAINED, file="usb.py")
    origins = _origins(state, rest[script_size:], signers)
    state.require(code in ADDRESS_FORMATS, UsbProblem.UNKNOWN_ADDRESS_FORMAT)
    state.require_idle(but="address")
    script = rest[:script_size]
    form = ADDRESS_FORMATS[code]
    return text_reply(state.device.show_multisig_address(threshold, origins, script, form))


def _origins(state: PortState, data: bytes, count: int) -> list[Origin]:
    """Each is a byte that counts the words to follow: a fingerprint, and the steps of a path."""
    origins = []
    for _ in range(count):
        state.require(data and 1 <= data[0] <= 16, UsbProblem.BAD_LENGTH)
        end = 1 + 4 * data[0]
        state.require(len(data) >= end, UsbProblem.MISSING_ARGUMENTS)
        origins.append(Origin(data[1:5], unpack_from(f"<{data[0] - 1}I", data, 5)))
        data = data[end:]
    state.require(not data, UsbProblem.UNEXPLAINED, file="usb.py")
    return origins


def enrol_multisig(state: PortState, size: int, checksum: bytes) -> bytes:
    """`enrl`: offer the uploaded wallet to the person."""
    sizes = range(101, state.firmware.usb.max_wallet_file + 1)
    return _enrol(state, state.files.claim(size, checksum, sizes))


def enrol_miniscript(state: PortState, size: int, checksum: bytes) -> bytes:
    """`mins`: the same on Edge, for a longer file."""
    return _enrol(state, state.files.claim(size, checksum, _MINISCRIPT_SIZES))


def _enrol(state: PortState, file: bytes) -> bytes:
    state.request = None
    state.device.propose_wallet(text_of(file))
    return OKAY


def has_multisig(state: PortState, threshold: int, signers: int, fingerprint_xor: bytes) -> bytes:
    """`msck`: whether such a wallet is enrolled."""
    return number_reply(state.device.has_wallet((threshold, signers), fingerprint_xor))


def list_wallets(state: PortState) -> bytes:
    """`msls`: the names of the enrolled wallets."""
    return json_reply([wallet.name for wallet in state.device.wallets])


def wallet_named(state: PortState, name: bytes) -> Wallet:
    """An enrolled wallet. Raises DeviceError."""
    state.require(len(name) <= LONGEST_WALLET_NAME, UsbProblem.LONG_WALLET_NAME)
    return state.device.wallet_named(text_of(name))


def show_wallet_address(state: PortState, branch: int, index: int, name: bytes) -> bytes:
    """`msas`: an enrolled wallet's address by its place."""
    state.device.require_shared_multisig_addresses()
    state.require(branch <= 1, UsbProblem.BAD_BRANCH)
    state.require(index < 2**31, UsbProblem.BAD_INDEX)
    wallet = wallet_named(state, name)
    state.require_idle(but="address")
    return text_reply(state.device.show_wallet_address(wallet, bool(branch), index))


def export_wallet(state: PortState, name: bytes) -> bytes:
    """`msgt`: an enrolled wallet's descriptor."""
    wallet = wallet_named(state, name)
    return json_reply({"name": wallet.name, "desc": wallet.descriptor_text})


def delete_wallet(state: PortState, name: bytes) -> bytes:
    """`msdl`: ask the person to delete a wallet."""
    state.device.propose_deletion(wallet_named(state, name))
    state.request = None
    return OKAY
