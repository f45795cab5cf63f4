"""What a fake is made from: the `device` and `bunker` objects of a recording."""

from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Annotated, Any, Literal, TypedDict, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from coldcard_model import DEFAULT_FIRMWARE, firmware_named
from coldcard_model.bitcoin.chain import Chain
from coldcard_model.bitcoin.keys import Keyring
from coldcard_model.bitcoin.multisig import read_setup_file
from coldcard_model.device.coldcard import Coldcard
from coldcard_model.device.users import Mode, password_key
from coldcard_model.errors import DeviceError, NotModelled

from .builders.policies import ALICE_SECRET, TWO_TIER
from .otp_secrets import read_otp_secret

Shape = TypeVar("Shape", bound=Struct)

MNEMONIC = "abandon " * 11 + "about"


class SetupError(ValueError):
    """The fake cannot be set up like this. For a policy, the text is the firmware's."""


class User(Struct, frozen=True, forbid_unknown_fields=True):
    mode: Mode
    secret: Annotated[str, Meta(min_length=1)]
    """Base32, or the password."""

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


class BunkerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    mode: Literal["local", "login", "setup"] = "local"
    poll_seconds: Annotated[float, Meta(ge=0.01, le=1e9)] | None = 15
    password: str = "test1234"

    def __repr__(self) -> str:
        return f"BunkerSettings(mode={self.mode!r}, poll_seconds={self.poll_seconds})"


def checked(given: Mapping[str, Any], shape: type[Shape], base: Shape | None = None) -> Shape:
    """Settings from the given keys, with the rest from `base` or the defaults."""
    values = dict(given)
    if base is not None:
        values = msgspec.structs.asdict(base) | values
    try:
        return msgspec.convert(msgspec.to_builtins(values), shape)
    except (msgspec.ValidationError, TypeError) as error:
        raise SetupError(str(error)) from None


def build_device(settings: DeviceSettings, ticks: Callable[[], float], random: Random) -> Coldcard:
    try:
        firmware = firmware_named(settings.firmware)
        keys, wallets = (
            Keyring(settings.mnemonic),
            [read_setup_file(text) for text in settings.multisig],
        )
    except (ValueError, NotModelled) as error:
        raise SetupError(str(error)) from None
    for wallet in wallets:
        path, xpub = wallet.cosigners.get(keys.fingerprint, ((), None))
        if not xpub or not keys.owns(path, xpub[-33:]):
            raise SetupError(f"multisig wallet {wallet.name}: my key not included")
    if settings.hardware:
        firmware = firmware.on_hardware()
    device = Coldcard(keys, settings.chain, settings.serial, wallets, ticks, random, firmware)
    for name, user in settings.users.items():
        try:
            device.create_user(name, user.mode, _key_of(user, settings.serial))
        except (ValueError, DeviceError) as error:
            raise SetupError(f"user {name!r}: {error}") from None
    if settings.policy is not None:
        try:
            device.activate(device.load(settings.policy))
        except DeviceError as error:
            raise SetupError(str(error)) from None
    device.hsm_commands = settings.hsm_commands
    return device


def _key_of(user: User, serial: str) -> bytes:
    if user.mode == "password":
        return password_key(user.secret, serial)
    return read_otp_secret(user.secret, user.mode)
