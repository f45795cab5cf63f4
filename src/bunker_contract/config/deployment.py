"""What a bunker is expected to be, and how to reach it. Secrets are read only when asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, Literal, NamedTuple, Unpack

from ckbunker_client import BunkerClient, Options, Password, Totp
from coldcard_model import Chain, Firmware, Policy

from ..analysis.summary.fitting import loaded_by_each
from .errors import blaming
from .secrets import Secret
from .wallet import WatchedWallet


class PolicySource(Enum):
    """The form in which the config gives the policy. Only a file leaves nothing open."""

    FILE = auto()
    SAVED_COPY = auto()
    """The copy that CKBunker saves, which lacks `boot_to_hsm`."""
    SHORTHAND = auto()
    """Two tiers, which say nothing of `priv_over_ux` and name one message path."""


class UserSecret(NamedTuple):
    """How a user proves who they are."""

    mode: Literal["totp", "password"]
    secret: Secret


@dataclass(frozen=True)
class Deployment:
    """One bunker of a config."""

    name: str
    url: str = field(repr=False)
    document: Mapping[str, Any] = field(repr=False)
    """The expected policy in the firmware's JSON."""
    chain: Chain | None
    fingerprints: list[str]
    wallet: WatchedWallet | None
    users: Mapping[str, UserSecret]
    source: PolicySource = PolicySource.FILE
    pinned_hashes: tuple[str, ...] = ()
    firmware: Firmware | None = None
    """The one that the config pins, if it does."""
    message_path: str | None = None
    fixtures: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    public_url: str | None = field(default=None, repr=False)
    headers: Mapping[str, Secret] = field(default_factory=dict)
    cookie: Secret | None = None
    redis: Secret | None = None
    network: Options = field(default_factory=Options, repr=False)

    @cached_property
    def policies(self) -> list[Policy]:
        """The expected policy as each firmware that takes it would load it, the default first."""
        return loaded_by_each(dict(self.document))

    @cached_property
    def policy(self) -> Policy:
        """The expected policy, on the firmware by which checks are planned."""
        able = [policy for policy in self.policies if self.can_spend(policy.firmware)]
        pinned = [policy for policy in able if policy.firmware == self.firmware]
        return (pinned or able or self.policies)[0]

    def can_spend(self, firmware: Firmware) -> bool:
        """Whether this firmware signs for the wallet's kind of address."""
        return firmware.psbt.spends_taproot or not (self.wallet and self.wallet.is_taproot)

    def credentials(self) -> dict[str, Totp | Password]:
        """Read every user's secret. Raises ConfigError."""
        found: dict[str, Totp | Password] = {}
        for name, (mode, secret) in self.users.items():
            kind = Totp if mode == "totp" else Password
            with blaming(secret.place):
                found[name] = kind(name, secret.read())
        return found

    def client(self, **extra: Unpack[Options]) -> BunkerClient:
        """A client that has not connected yet, with any `extra` options. Raises ConfigError."""
        __tracebackhide__ = True
        options = self.network | extra
        options["headers"] = {name: secret.read().strip() for name, secret in self.headers.items()}
        if self.cookie:
            options["cookie"] = self.cookie.read()
        if self.redis:
            options["redis"] = self.redis.read().strip()
        with blaming(self.name or "the connection"):
            return BunkerClient(self.url, **options)
