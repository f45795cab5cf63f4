"""What a fake is made from: the `device` object of a recording."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from random import Random
from typing import Annotated, Any, TypedDict, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from coldcard_model import (
    DEFAULT_FIRMWARE,
    Chain,
    Coldcard,
    DeviceError,
    Firmware,
    Keyring,
    Mode,
    NotModelled,
    Policy,
    explain,
    firmware_named,
    load_policy,
    password_key,
    read_json,
)

from ..builders.accounts import MNEMONIC as MNEMONIC
from ..builders.policies import ALICE_SECRET, TWO_TIER
from .otp_secrets import read_otp_secret

Shape = TypeVar("Shape", bound=Struct)


class SetupError(ValueError):
    """The fake cannot be set up like this. For a policy, the text is the firmware's."""


class User(Struct, frozen=True, forbid_unknown_fields=True):
    """One of the device's users."""

    mode: Mode
    secret: Annotated[str, Meta(min_length=1)]
    """The password, or a one-time-code secret as an authenticator shows it."""

    def __repr__(self) -> str:
        return f"User({self.mode!r})"


class DeviceSetup(TypedDict, total=False):
    """The keys of `DeviceSettings`, as keyword arguments."""

    policy: Mapping[str, Any] | None
    users: Mapping[str, User | Mapping[str, str]]
    chain: Chain
    mnemonic: str
    serial: str
    multisig: Sequence[str]
    hsm_commands: bool
    firmware: str
    hardware: bool


class DeviceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """What the Coldcard is set up with. A `policy` of None leaves it outside HSM mode."""

    mnemonic: str = MNEMONIC
    chain: Chain = "XTN"
    serial: Annotated[str, Meta(pattern="^[ -~]{1,32}$")] = "F1F1F1F1F1F1"
    users: dict[str, User] = field(default_factory=lambda: {"alice": User("totp", ALICE_SECRET)})
    multisig: list[str] = field(default_factory=list)
    policy: dict[str, Any] | None = field(default_factory=lambda: dict(TWO_TIER))
    hsm_commands: bool = True
    firmware: str = DEFAULT_FIRMWARE.release
    hardware: bool = False
    """The hardware's 32-bit floats and wrapping tick count, in place of the simulator's."""

    def __repr__(self) -> str:
        return f"DeviceSettings(chain={self.chain!r}, users={list(self.users)})"


def checked(given: Mapping[str, Any], shape: type[Shape], base: Shape | None = None) -> Shape:
    """Settings from the given keys, with the rest from `base` or the defaults."""
    __tracebackhide__ = True  # `given` may hold secrets
    values = dict(given)
    if base is not None:
        values = msgspec.structs.asdict(base) | values
    try:
        return msgspec.convert(msgspec.to_builtins(values), shape)
    except (msgspec.ValidationError, TypeError) as error:
        raise SetupError(str(error)) from None


def build_device(settings: DeviceSettings, ticks: Callable[[], float], random: Random) -> Coldcard:
    """A device that has been through the steps that an operator would take. Raises SetupError."""
    try:
        firmware = firmware_named(settings.firmware)
        keys = Keyring(settings.mnemonic)
    except ValueError as error:
        raise SetupError(str(error)) from None
    if settings.hardware:
        firmware = firmware.on_hardware()
    device = Coldcard(keys, settings.chain, settings.serial, [], ticks, random, firmware)
    for number, file in enumerate(settings.multisig, 1):
        try:
            _enrol(device, file)
        except (ValueError, DeviceError, NotModelled) as error:
            raise SetupError(f"multisig wallet {number}: {explain(error)}") from None
    for name, user in settings.users.items():
        try:
            device.create_user(name, user.mode, _key_of(user, settings.serial))
        except (ValueError, DeviceError) as error:
            raise SetupError(f"user {name!r}: {error}") from None
    if settings.policy is not None:
        file = json.dumps(settings.policy)
        wallets = tuple(wallet.name for wallet in device.wallets)
        try:
            device.activate(_policy_in(file, tuple(device.users), wallets, firmware))
        except DeviceError as error:
            raise SetupError(str(error)) from None
    device.hsm_commands = settings.hsm_commands
    return device


@lru_cache(maxsize=16)  # loading and hashing one is a third of making a fake, and it is immutable
def _policy_in(
    file: str, users: tuple[str, ...], wallets: tuple[str, ...], firmware: Firmware
) -> Policy:
    return load_policy(read_json(file), users, wallets, firmware)


def _enrol(device: Coldcard, file: str) -> None:
    longest = device.firmware.usb.max_wallet_file
    if len(file.encode()) > longest:
        raise ValueError(f"this firmware takes a file of at most {longest:,} bytes")
    prompt = device.propose_wallet(file)
    device.answer(approve=True)
    prompt.result()


def _key_of(user: User, serial: str) -> bytes:
    if user.mode == "password":
        return password_key(user.secret, serial)
    return read_otp_secret(user.secret, user.mode)
