"""The shape of config.yaml, and reading it with errors that give their line."""

import re
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from coldcard_model import Chain

from .errors import ConfigError
from .yaml_text import NUMBER_KEYS, YamlFile

MAX_BUNKERS = 100


class _Section(Struct, forbid_unknown_fields=True):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"  # a URL or a proxy may hold a password


class WalletSection(_Section):
    """The wallet that the device should hold."""

    descriptor: str | None = None
    descriptor_file: str | None = None
    fingerprint: Annotated[str, Meta(pattern=r"\A[0-9A-Fa-f]{8}\Z")] | None = None
    chain: Chain | None = None
    name: str | None = None


class AutoTier(_Section):
    """The limits of payments that are signed unattended."""

    per_txn_sats: int
    per_period_sats: int


class UserTier(AutoTier):
    """The limits of payments that this user approves."""

    user: str


class PolicySection(_Section):
    """The policy that the device should run: a file, or two tiers."""

    file: str | None = None
    period_minutes: int | None = None
    user_authorised: UserTier | None = None
    auto_approve: AutoTier | None = None
    hash: str | list[str] = []


class UserSection(_Section):
    """Where one user's secret is."""

    totp_secret_env: str | None = None
    totp_secret_file: str | None = None
    password_env: str | None = None
    password_file: str | None = None


class AccessSection(_Section):
    """Where a Cloudflare Access service token is."""

    client_id_env: str | None = None
    client_id_file: str | None = None
    client_secret_env: str | None = None
    client_secret_file: str | None = None


class MessageSection(_Section):
    """The key that signs the test message."""

    path: str


class FixturesSection(_Section):
    """The operator's own PSBTs."""

    small: str | None = None
    large: str | None = None


class BunkerSection(_Section):
    """All that the config says of one bunker. docs/config.md explains each key."""

    url: str | None = None
    public_url: str | None = None
    firmware: str | None = None
    wallet: WalletSection = field(default_factory=WalletSection)
    policy: PolicySection | None = None
    users: dict[str, UserSection] = field(default_factory=dict)
    message: MessageSection | None = None
    fixtures: FixturesSection = field(default_factory=FixturesSection)
    access: AccessSection | None = None
    headers_env: dict[str, str] = field(default_factory=dict)
    cookie_env: str | None = None
    cookie_file: str | None = None
    proxy: str | None = None
    ca_file: str | None = None
    timeout_seconds: Annotated[int, Meta(ge=1, le=3600)] = 30
    turn_dir: str | None = None
    redis: str | None = None
    redis_env: str | None = None
    redis_file: str | None = None


class _File(BunkerSection):
    version: Annotated[int, Meta(ge=1, le=1)] = 1
    bunkers: Annotated[dict[str, BunkerSection], Meta(max_length=MAX_BUNKERS)] = {}


def read_sections(path: Path) -> dict[str, BunkerSection]:
    """The bunkers by name, which is empty in a file of one. Raises ConfigError.

    A named bunker inherits each top-level key that it lacks.
    """
    file = YamlFile(path)
    try:
        whole = msgspec.convert(file.content, _File)
    except msgspec.ValidationError as error:
        raise ConfigError(_with_its_line(str(error), file)) from None
    if not whole.bunkers:
        return {"": whole}
    shared = dict(file.content)
    named = shared.pop("bunkers")
    shared.pop("version", None)
    return {name: msgspec.convert(shared | own, BunkerSection) for name, own in named.items()}


def _with_its_line(complaint: str, file: YamlFile) -> str:
    problem, _, place = complaint.partition(" - at `$")
    place = place.rstrip("`")
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", problem, re.DOTALL):
        place = f"{place}.{unknown[1]}"
        problem = "unknown key"
    elif place.endswith(NUMBER_KEYS) and "got `str`" in problem:
        problem = "expected a whole number, such as 10000 or 10,000"
    # msgspec does not say which entry of a mapping it means.
    pattern = re.escape(place).replace(re.escape("[...]"), r"\..+")
    match [known for known in file.lines if re.fullmatch(pattern, known)]:
        case [key]:
            return f"{file.path}, line {file.lines[key]}: {key[1:]}: {problem}"
        case _:
            return f"{file.path}: {place[1:] or 'top level'}: {problem}"
