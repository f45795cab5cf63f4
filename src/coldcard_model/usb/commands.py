"""Every USB command: its arguments, when it is allowed, and the device call behind it."""

from collections.abc import Callable
from dataclasses import dataclass
from struct import Struct, pack
from typing import Any, NoReturn

from ..device.users import Mode
from ..errors import NotModelled
from ..firmware.usb_profiles import UsbProblem
from . import requests, wallets
from .state import PortState, Timer
from .values import OKAY, json_reply, text_of, text_reply

_POWER_SECONDS = 0.5
_BOOTLOADER = "2.0.0"
_BAG_NUMBER = "CSIM0000"
_COMPRESSED_KEY_HEADER = 31
_POLICY_SIZES = range(2, 200_001)
_MODES: dict[int, Mode] = {1: "totp", 2: "hotp", 3: "password"}
_SHOW_QR = 0x80
_FILE = Struct("<I32s")


# The link and the device's identity


def _ping(state: PortState, data: bytes) -> bytes:
    return b"biny" + data


def _start_encryption(state: PortState, version: int, their_point: bytes) -> bytes:
    device = state.device
    try:
        our_point = state.link.start_session(version, their_point, state.random)
    except ValueError:
        raise state.firmware.error(UsbProblem.BAD_PUBKEY) from None
    state.files.withdraw_result()
    xpub = device.xpub("m").encode()
    return pack("<4s64s4sI", b"mypb", our_point, device.keys.fingerprint, len(xpub)) + xpub


def _prove_authenticity(state: PortState) -> bytes:
    """The master key signs the session key, so that nobody can stand in between."""
    signature, recovery = state.device.keys.sign_recoverable((), state.link.session_key)
    return pack("<4sB64s", b"biny", _COMPRESSED_KEY_HEADER + recovery, signature)


def _version(state: PortState) -> bytes:
    firmware = state.firmware
    built = firmware.usb.built
    date = f"20{built[:2]}-{built[2:4]}-{built[4:6]}"
    lines = [date, firmware.release, _BOOTLOADER, f"{built}00", firmware.model.lower()]
    return text_reply("\n".join(lines))


def _chain(state: PortState) -> bytes:
    return text_reply(state.device.chain)


def _bag_number(state: PortState) -> bytes:
    return text_reply(_BAG_NUMBER)


def _log_out(state: PortState) -> bytes:
    state.timer = Timer(_POWER_SECONDS, state.device.shut_down)
    return OKAY


def _reboot(state: PortState) -> bytes:
    state.timer = Timer(_POWER_SECONDS, state.device.power_cycle)
    return OKAY


# HSM mode and its users


def _start_hsm(state: PortState, arguments: bytes) -> bytes:
    """Without arguments, the saved policy."""
    file = None
    if arguments:
        size, checksum = unpack(state, _FILE, arguments)
        file = state.files.claim(size, checksum, _POLICY_SIZES)
    state.request = None
    state.device.start_hsm(file)
    return OKAY


def _status(state: PortState) -> bytes:
    return json_reply(state.device.status())


def _read_locker(state: PortState) -> bytes:
    return b"biny" + state.device.read_locker()


def _split(state: PortState, data: bytes, name_size: int, rest_size: int) -> tuple[str, bytes]:
    """A user's name, and the bytes after it."""
    if state.firmware.usb.checks_lengths:
        state.require(name_size and len(data) == name_size + rest_size, UsbProblem.BAD_LENGTH)
    return text_of(data[:name_size]), data[name_size : name_size + rest_size]


def _create_user(state: PortState, code: int, name_size: int, size: int, data: bytes) -> bytes:
    name, secret = _split(state, data, name_size, size)
    as_qr = code & _SHOW_QR
    mode = _MODES.get(code & ~_SHOW_QR)
    if mode is None or (as_qr and secret):
        raise state.firmware.error(UsbProblem.UNEXPLAINED, file="users.py")
    picked = state.device.create_user(name, mode, secret)
    if as_qr:
        return text_reply("")
    return text_reply(picked)


def _delete_user(state: PortState, name_size: int, data: bytes) -> bytes:
    name, _ = _split(state, data, name_size, 0)
    state.device.delete_user(name)
    return OKAY


def _offer_credential(state: PortState, step: int, name_size: int, size: int, data: bytes) -> bytes:
    name, token = _split(state, data, name_size, size)
    state.require(token or not state.firmware.usb.checks_lengths, UsbProblem.BAD_LENGTH)
    problem = state.device.offer_credential(name, token, step)
    if state.device.hsm:
        return OKAY
    return text_reply(problem or "")


def _not_modelled(feature: str) -> Callable[[PortState], NoReturn]:
    def refuse(state: PortState) -> NoReturn:
        raise NotModelled(feature)

    return refuse


@dataclass(frozen=True)
class Command:
    """`run` gets the port's state, the fields of `layout` and, with `rest`, the bytes after."""

    run: Callable[..., bytes]
    layout: Struct | None = None
    rest: bool = False
    in_hsm_mode: bool = False
    encrypted_only: bool = False


def unpack(state: PortState, layout: Struct, arguments: bytes, rest: bool = False) -> list[Any]:
    """The fields of a command's arguments. Raises DeviceError."""
    state.require(len(arguments) >= layout.size, UsbProblem.MISSING_ARGUMENTS)
    if state.firmware.usb.checks_lengths and not rest:
        state.require(len(arguments) == layout.size, UsbProblem.BAD_LENGTH)
    return list(layout.unpack_from(arguments))


COMMANDS: dict[bytes, Command] = {
    b"ping": Command(_ping, rest=True, in_hsm_mode=True),
    b"ncry": Command(_start_encryption, Struct("<I64s"), in_hsm_mode=True),
    b"mitm": Command(_prove_authenticity, in_hsm_mode=True, encrypted_only=True),
    b"vers": Command(_version, in_hsm_mode=True),
    b"blkc": Command(_chain, in_hsm_mode=True),
    b"bagi": Command(_bag_number),
    b"logo": Command(_log_out, in_hsm_mode=True),
    b"rebo": Command(_reboot),
    b"upld": Command(requests.upload, Struct("<II"), rest=True, in_hsm_mode=True),
    b"dwld": Command(requests.download, Struct("<III"), in_hsm_mode=True),
    b"sha2": Command(requests.checksum, in_hsm_mode=True),
    b"stxn": Command(requests.sign_transaction, Struct("<II32s"), rest=True, in_hsm_mode=True),
    b"stok": Command(requests.poll_file, in_hsm_mode=True),
    b"smsg": Command(requests.sign_message, Struct("<III"), rest=True, in_hsm_mode=True),
    b"smok": Command(requests.poll_message, in_hsm_mode=True),
    b"xpub": Command(wallets.xpub, rest=True, in_hsm_mode=True, encrypted_only=True),
    b"show": Command(wallets.show_address, Struct("<I"), rest=True, in_hsm_mode=True),
    b"p2sh": Command(wallets.show_multisig_address, Struct("<IBBH"), rest=True, in_hsm_mode=True),
    b"enrl": Command(wallets.enrol_multisig, _FILE),
    b"msck": Command(wallets.has_multisig, Struct("<II4s"), in_hsm_mode=True),
    b"mins": Command(wallets.enrol_miniscript, _FILE),
    b"msls": Command(wallets.list_wallets, encrypted_only=True),
    b"msas": Command(
        wallets.show_wallet_address, Struct("<II"), rest=True, in_hsm_mode=True, encrypted_only=True
    ),
    b"msdl": Command(wallets.delete_wallet, rest=True, encrypted_only=True),
    b"msgt": Command(wallets.export_wallet, rest=True, encrypted_only=True),
    b"mspl": Command(_not_modelled("exporting a BIP-388 wallet policy"), encrypted_only=True),
    b"hsms": Command(_start_hsm, rest=True),
    b"hsts": Command(_status, in_hsm_mode=True),
    b"gslr": Command(_read_locker, in_hsm_mode=True),
    b"nwur": Command(_create_user, Struct("<BBB"), rest=True),
    b"rmur": Command(_delete_user, Struct("<B"), rest=True),
    b"user": Command(_offer_credential, Struct("<IBB"), rest=True, in_hsm_mode=True),
    b"pass": Command(_not_modelled("BIP-39 passphrases"), encrypted_only=True),
    b"pwok": Command(_not_modelled("BIP-39 passphrases")),
    b"back": Command(_not_modelled("backups")),
    b"bkok": Command(_not_modelled("backups")),
    b"rest": Command(_not_modelled("backups")),
    b"dfu_": Command(_not_modelled("firmware upgrades")),
}
