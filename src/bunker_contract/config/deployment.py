"""What a bunker is expected to be, from its section of the config. Secrets are read only when asked for."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ckbunker_client import BunkerClient, BunkerError, Options, Password, Totp
from ckbunker_client.verify import psbt as psbts
from coldcard_model.bitcoin import paths
from coldcard_model.bitcoin.chain import Chain
from coldcard_model.errors import DeviceError, NotModelled, explain
from coldcard_model.policy.policy import Policy
from fake_bunker.builders.policies import names_in, read_policy_file

from ..analysis import offline
from .config_file import BunkerSection, ConfigError, PolicySection, UserSection, read_sections
from .wallet import WatchedWallet, descriptor_account, single_address_account

PolicySource = Literal["file", "saved copy", "shorthand"]

# CKBunker's form always sends these, and its saved copy always lacks boot_to_hsm and the locker.
_FORM_KEYS = {
    "msg_paths",
    "share_xpubs",
    "share_addrs",
    "period",
    "must_log",
    "priv_over_ux",
    "rules",
}


@dataclass(frozen=True)
class Secret:
    place: str
    env: str | None = field(default=None, repr=False)
    file: Path | None = None
    value: str | None = field(default=None, repr=False)

    def read(self) -> str:
        if self.value is not None:
            return self.value
        if self.file:
            try:
                content = self.file.read_bytes()
                text = content.decode(json.detect_encoding(content))
            except (OSError, ValueError):
                raise ConfigError(f"{self.place}: cannot read {self.file} as text") from None
        else:
            text = os.environ.get(self.env or "", "")
        if not (text := text.strip("\r\n")):
            # A secret that was pasted in place of a variable's name must not be echoed.
            named = (
                self.env
                if re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+", self.env or "")
                else "that it names"
            )
            raise ConfigError(
                f"{self.place}: {self.file or f'the environment variable {named}'} is empty or not set"
            )
        return text


@dataclass(frozen=True)
class Deployment:
    name: str
    url: str = field(repr=False)
    policy: Policy
    source: PolicySource
    chain: Chain | None
    fingerprints: list[str]
    wallet: WatchedWallet | None
    users: Mapping[str, tuple[Literal["totp", "password"], Secret]]
    message_path: str | None = None
    fixtures: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    public_url: str | None = field(default=None, repr=False)
    headers: Mapping[str, Secret] = field(default_factory=dict)
    cookie: Secret | None = None
    network: Options = field(default_factory=Options, repr=False)

    def credentials(self) -> dict[str, Totp | Password]:
        found: dict[str, Totp | Password] = {}
        for name, (kind, secret) in self.users.items():
            with _at(secret.place):
                found[name] = (
                    Totp(name, secret.read()) if kind == "totp" else Password(name, secret.read())
                )
        return found

    def client(self, kind: type[BunkerClient] = BunkerClient) -> BunkerClient:
        secrets: Options = {
            "headers": {name: secret.read().strip() for name, secret in self.headers.items()},
            "cookie": self.cookie.read() if self.cookie else None,
        }
        with _at(self.name or "the connection"):
            return kind(self.url, **(self.network | secrets))


def load_deployments(
    path: Path, url: str | None = None, only: str | None = None
) -> list[Deployment]:
    """Raises ConfigError."""
    sections = read_sections(path)
    if only is not None:
        if only not in sections:
            raise ConfigError(f"{path}: there is no bunker {only!r} under `bunkers`")
        sections = {only: sections[only]}
    if url and len(sections) > 1:
        raise ConfigError(f"{path} has several bunkers: say with --bunker which one --url is for")
    deployments = []
    for name, section in sections.items():
        try:
            deployments.append(_deployment(name, section, path.parent, url))
        except ConfigError as error:
            raise ConfigError(f"{path}: {f'bunkers.{name}: ' if name else ''}{error}") from None
    if len({each.url.rstrip("/") for each in deployments}) < len(deployments):
        raise ConfigError(
            f"{path}: two bunkers have the same url, so their guards would not see each other"
        )
    return deployments


def _deployment(name: str, section: BunkerSection, folder: Path, url: str | None) -> Deployment:
    def secret(owner: object, key: str, place: str) -> Secret | None:
        env, file = getattr(owner, f"{key}_env"), getattr(owner, f"{key}_file")
        if env and file:
            raise ConfigError(f"{place}{key}: give {key}_env or {key}_file, not both")
        return (
            Secret(f"{place}{key}_{'env' if env else 'file'}", env, file and folder / file)
            if env or file
            else None
        )

    def user(name: str, given: UserSection) -> tuple[Literal["totp", "password"], Secret]:
        totp, password = (
            secret(given, key, f"users.{name}.") for key in ("totp_secret", "password")
        )
        if totp and not password:
            return "totp", totp
        if password and not totp:
            return "password", password
        raise ConfigError(
            f"users.{name}: give one of totp_secret_env, totp_secret_file, password_env, password_file"
        )

    url = url or section.url
    if not url or not section.policy:
        raise ConfigError(f"`{'policy' if url else 'url'}` is missing")
    if section.public_url and not section.public_url.startswith(("http://", "https://")):
        raise ConfigError("public_url: it must start with http:// or https://")
    with _at("message.path"):
        message_path = paths.normalise(section.message.path) if section.message else None
    with _at("policy"):
        document, source = _policy_document(section.policy, folder, message_path)
        policy = offline.load(document)
    if message_path and not paths.allowed(message_path, policy.msg_paths):
        raise ConfigError(f"message.path: the policy's msg_paths do not allow {message_path}")

    tier = section.policy.user_authorised
    if tier and section.users and tier.user not in section.users:
        raise ConfigError(f"policy.user_authorised.user: {tier.user!r} is not under `users`")

    fixtures = {}
    for size in ("small", "large"):
        if file := getattr(section.fixtures, size):
            with _at(f"fixtures.{size}"):
                fixtures[size] = psbts.read_for_upload(folder / file).raw
    wallet = _wallet(section, fixtures, names_in(document)[1])
    fingerprints = wallet.fingerprints if wallet else []
    if stated := (section.wallet.fingerprint or "").upper():
        if wallet and stated not in fingerprints:
            raise ConfigError(
                f"wallet.fingerprint: the wallet's keys are of {', '.join(fingerprints)}, not {stated}"
            )
        fingerprints = [stated]
    if not fingerprints:
        raise ConfigError("wallet: give a descriptor, a fingerprint, or fixtures")

    headers = {
        header: Secret(f"headers_env.{header}", env) for header, env in section.headers_env.items()
    }
    for key, header in (
        ("client_id", "CF-Access-Client-Id"),
        ("client_secret", "CF-Access-Client-Secret"),
    ):
        if section.access:
            if (given := secret(section.access, key, "access.")) is None:
                raise ConfigError(f"access: give {key}_env or {key}_file")
            headers[header] = given
    return Deployment(
        name=name,
        url=url,
        policy=policy,
        source=source,
        chain=wallet.chain if wallet else section.wallet.chain,
        fingerprints=fingerprints,
        wallet=wallet,
        users={name: user(name, given) for name, given in section.users.items()},
        message_path=message_path,
        fixtures=fixtures,
        public_url=section.public_url,
        headers=headers,
        cookie=secret(section, "cookie", ""),
        network={
            "proxy": section.proxy,
            "ca_file": folder / section.ca_file if section.ca_file else None,
            "timeout": section.timeout_seconds,
        },
    )


def _policy_document(
    given: PolicySection, folder: Path, path: str | None
) -> tuple[dict[str, Any], PolicySource]:
    tiers = [tier for tier in (given.user_authorised, given.auto_approve) if tier]
    if given.file and not tiers and given.period_minutes is None:
        document = read_policy_file(folder / given.file)
        saved = document.keys() >= _FORM_KEYS and document.keys().isdisjoint(
            {"boot_to_hsm", "allow_sl", "set_sl"}
        )
        return document, "saved copy" if saved else "file"
    if given.file or not tiers or given.period_minutes is None:
        raise ValueError(
            "give either `file`, or `period_minutes` with `user_authorised` and `auto_approve`"
        )
    rules: list[dict[str, Any]] = [
        {"max_amount": t.per_txn_sats, "per_period": t.per_period_sats} for t in tiers
    ]
    if given.user_authorised:
        rules[0]["users"] = [given.user_authorised.user]
    # The shorthand names one path, and stands for a policy that allows at most that path's siblings.
    siblings = [paths.starred(path) if path != "m" else path] if path else []
    return {"period": given.period_minutes, "rules": rules, "msg_paths": siblings}, "shorthand"


def _wallet(
    section: BunkerSection, fixtures: dict[str, bytes], policy_wallets: list[str]
) -> WatchedWallet | None:
    given = section.wallet
    chain: Chain | None
    if given.descriptor:
        with _at("wallet.descriptor"):
            account, chain = descriptor_account(given.descriptor)
    elif fixtures:
        size, psbt = next(iter(fixtures.items()))
        with _at(f"fixtures.{size}"):
            address = offline.first_address(
                psbt, bytes.fromhex(given.fingerprint) if given.fingerprint else None
            )
        account, chain = (
            single_address_account(address),
            offline.chain_of_path(address.first_origin.path),
        )
    else:
        return None
    if not (chain := given.chain or chain):
        raise ConfigError("wallet.chain: the fixtures' key paths do not show the chain, so give it")
    wallet = WatchedWallet(account, chain, given.name or next(iter(policy_wallets), "(unnamed)"))
    if len(wallet.fingerprints) > 1 and len(policy_wallets) > 1 and not given.name:
        raise ConfigError(
            f"wallet.name: say which of the policy's wallets this is: {', '.join(policy_wallets)}"
        )
    return wallet


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, DeviceError, BunkerError, NotModelled) as error:
        raise ConfigError(f"{place}: {explain(error)}") from None
