"""The shape of config.yaml, and reading it with errors that give their line."""

import re
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from coldcard_model.bitcoin.chain import Chain

MAX_CONFIG_BYTES = 256_000
_MAX_VALUES = 20_000  # aliases can multiply a small file
_NUMBER_KEYS = ("_sats", "_minutes", "_seconds", "version")
_WHOLE_NUMBER = re.compile(r"[0-9]{1,18}|[1-9][0-9]{0,2}([,_ ][0-9]{3}){1,5}")


class ConfigError(Exception):
    """It names the place, and never quotes a value that could be a secret."""


class _Section(Struct, forbid_unknown_fields=True):
    def __repr__(self) -> str:
        return f"{type(self).__name__}(…)"  # a URL or a proxy may hold a password


class WalletSection(_Section):
    descriptor: str | None = None
    fingerprint: Annotated[str, Meta(pattern=r"\A[0-9A-Fa-f]{8}\Z")] | None = None
    chain: Chain | None = None
    name: str | None = None


class AutoTier(_Section):
    per_txn_sats: int
    per_period_sats: int


class UserTier(AutoTier):
    user: str


class PolicySection(_Section):
    file: str | None = None
    period_minutes: int | None = None
    user_authorised: UserTier | None = None
    auto_approve: AutoTier | None = None


class UserSection(_Section):
    totp_secret_env: str | None = None
    totp_secret_file: str | None = None
    password_env: str | None = None
    password_file: str | None = None


class AccessSection(_Section):
    client_id_env: str | None = None
    client_id_file: str | None = None
    client_secret_env: str | None = None
    client_secret_file: str | None = None


class MessageSection(_Section):
    path: str


class FixturesSection(_Section):
    small: str | None = None
    large: str | None = None


class BunkerSection(_Section):
    url: str | None = None
    public_url: str | None = None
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


class _File(BunkerSection):
    version: Annotated[int, Meta(ge=1, le=1)] = 1
    bunkers: dict[str, BunkerSection] = field(default_factory=dict)


def read_sections(path: Path) -> dict[str, BunkerSection]:
    """By name, which is empty in a file of one bunker. A named bunker inherits each top-level key that it lacks."""
    lines: dict[str, int] = {}
    document = _read_yaml(path, lines)
    try:
        whole = msgspec.convert(document, _File)
    except msgspec.ValidationError as error:
        raise ConfigError(_locate(path, str(error), lines)) from None
    shared = {key: value for key, value in document.items() if key not in ("version", "bunkers")}
    named = {
        name: msgspec.convert(shared | document["bunkers"][name], BunkerSection)
        for name in whole.bunkers
    }
    return named or {"": whole}


def _read_yaml(path: Path, lines: dict[str, int]) -> Any:
    """Scalars stay text unless their key is a number's: YAML would read 010000 as 4096, and a user `no` as false."""
    import yaml  # not at the top: the demo reads no file

    budget = iter(range(_MAX_VALUES))

    def plain(node: yaml.Node | None, place: str) -> Any:
        if next(budget, None) is None:
            raise ConfigError(f"{path}: more than {_MAX_VALUES:,} values")
        if isinstance(node, yaml.SequenceNode):
            return [plain(item, place) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            found: dict[str, Any] = {}
            for key, value in node.value:
                name, line = (
                    key.value if isinstance(key.value, str) else "?",
                    key.start_mark.line + 1,
                )
                if name in found:
                    raise ConfigError(f"{path}, line {line}: the key `{name}` appears twice")
                lines[f"{place}.{name}"] = line
                found[name] = plain(value, f"{place}.{name}")
            return {name: value for name, value in found.items() if value is not None}
        if node is None or node.tag.endswith(":null"):
            return None
        text = node.value.strip()
        return (
            int(re.sub(r"\D", "", text))
            if place.endswith(_NUMBER_KEYS) and _WHOLE_NUMBER.fullmatch(text)
            else text
        )

    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONFIG_BYTES + 1)
        if len(content) > MAX_CONFIG_BYTES:
            raise ConfigError(f"{path}: larger than {MAX_CONFIG_BYTES:,} bytes")
        return plain(yaml.compose(content, yaml.SafeLoader), "") or {}
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path}: not UTF-8 text, or it holds a control character") from None
    except RecursionError:
        raise ConfigError(f"{path}: nested too deeply") from None


def _locate(path: Path, complaint: str, lines: dict[str, int]) -> str:
    problem, _, place = complaint.partition(" - at `$")
    place = place.rstrip("`")
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", problem, re.DOTALL):
        place, problem = f"{place}.{unknown[1]}", "unknown key"
    elif place.endswith(_NUMBER_KEYS) and "got `str`" in problem:
        problem = "expected a whole number, such as 10000 or 10,000"
    # msgspec does not say which entry of a mapping it means.
    pattern = re.escape(place).replace(re.escape("[...]"), r"\..+")
    matches = [known for known in lines if re.fullmatch(pattern, known)]
    where = (
        f"{path}, line {lines[matches[0]]}: {matches[0][1:]}"
        if len(matches) == 1
        else f"{path}: {place[1:] or 'top level'}"
    )
    return f"{where}: {problem}"
