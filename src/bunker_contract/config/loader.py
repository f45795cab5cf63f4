"""From a config file to deployments, with every mistake found before a bunker is asked."""

from pathlib import Path

from ckbunker_client import Options
from coldcard_model import DEFAULT_FIRMWARE, Firmware, firmware_named, load_policy, paths
from fake_bunker import names_in

from .config_file import BunkerSection, UserSection, read_sections
from .deployment import Deployment, UserSecret
from .errors import ConfigError, blaming
from .expected_policy import read_document, read_pins
from .expected_wallet import expected_fingerprints, read_fixtures, read_wallet
from .secrets import Secret, named_secret

_ACCESS_HEADERS = {"client_id": "CF-Access-Client-Id", "client_secret": "CF-Access-Client-Secret"}


def load_deployments(
    path: Path, url: str | None = None, only: str | None = None, firmware: Firmware | None = None
) -> list[Deployment]:
    """The file's bunkers, or the one named `only`. Raises ConfigError.

    `url` and `firmware` override the keys of those names.
    """
    __tracebackhide__ = True
    try:
        return _load(path, url, only, firmware)
    except ConfigError as error:
        problem = str(error)
    # A new error, without the frames whose arguments hold the file's contents.
    raise ConfigError(problem)


def _load(
    path: Path, url: str | None, only: str | None, firmware: Firmware | None
) -> list[Deployment]:
    sections = read_sections(path)
    if only is not None:
        if only not in sections:
            raise ConfigError(f"{path}: there is no bunker {only!r} under `bunkers`")
        sections = {only: sections[only]}
    if url and len(sections) > 1:
        raise ConfigError(f"{path} has several bunkers: say with --bunker which one --url is for")
    deployments = []
    for name, section in sections.items():
        place = f"{path}: bunkers.{name}" if name else path
        section.url = url or section.url
        if firmware:
            section.firmware = firmware.release
        try:
            deployments.append(_deployment(name, section, path.parent))
        except ConfigError as error:
            raise ConfigError(f"{place}: {error}") from None
    if len({each.url.rstrip("/") for each in deployments}) < len(deployments):
        raise ConfigError(f"{path}: two bunkers have the same url")
    return deployments


def _deployment(name: str, section: BunkerSection, folder: Path) -> Deployment:
    if not section.url:
        raise ConfigError("`url` is missing")
    if not section.policy:
        raise ConfigError("`policy` is missing")
    if section.public_url and not section.public_url.startswith(("http://", "https://")):
        raise ConfigError("public_url: it must start with http:// or https://")
    tier = section.policy.user_authorised
    if tier and section.users and tier.user not in section.users:
        raise ConfigError(f"policy.user_authorised.user: {tier.user!r} is not under `users`")
    with blaming("firmware"):
        firmware = firmware_named(section.firmware) if section.firmware else None
    with blaming("message.path"):
        message_path = paths.normalise(section.message.path) if section.message else None
    with blaming("policy"):
        document, source = read_document(section.policy, folder, message_path)
    fixtures = read_fixtures(section.fixtures, folder)
    _, policy_wallets = names_in(document)
    wallet = read_wallet(section.wallet, folder, fixtures, policy_wallets)
    deployment = Deployment(
        name=name,
        url=section.url,
        document=document,
        source=source,
        pinned_hashes=read_pins(section.policy),
        firmware=firmware,
        chain=wallet.chain if wallet else section.wallet.chain,
        fingerprints=expected_fingerprints(section.wallet, wallet),
        wallet=wallet,
        users={user: _user(user, given, folder) for user, given in section.users.items()},
        message_path=message_path,
        fixtures=fixtures,
        public_url=section.public_url,
        headers=_headers(section, folder),
        cookie=named_secret(section, "cookie", folder),
        redis=_redis_url(section, folder),
        network=_network(section, folder),
    )
    _require_a_firmware_that_runs(deployment)
    if message_path and not deployment.policy.signs_message(message_path):
        raise ConfigError(f"message.path: the policy's msg_paths do not allow {message_path}")
    return deployment


def _require_a_firmware_that_runs(deployment: Deployment) -> None:
    pinned = deployment.firmware
    if pinned or not deployment.policies:
        document = dict(deployment.document)
        with blaming(f"policy, on firmware {pinned.release}" if pinned else "policy"):
            load_policy(document, *names_in(document), pinned or DEFAULT_FIRMWARE)
    if pinned and not deployment.can_spend(pinned):
        raise ConfigError(f"wallet: firmware {pinned.release} cannot spend Taproot")
    if not deployment.can_spend(deployment.policy.firmware):
        raise ConfigError("wallet: no firmware that spends Taproot would load this policy")


def _user(name: str, section: UserSection, folder: Path) -> UserSecret:
    totp = named_secret(section, "totp_secret", folder, f"users.{name}.")
    password = named_secret(section, "password", folder, f"users.{name}.")
    if totp and not password:
        return UserSecret("totp", totp)
    if password and not totp:
        return UserSecret("password", password)
    raise ConfigError(
        f"users.{name}: give one of totp_secret_env, totp_secret_file, password_env, password_file"
    )


def _headers(section: BunkerSection, folder: Path) -> dict[str, Secret]:
    headers = {
        header: Secret(f"headers_env.{header}", env) for header, env in section.headers_env.items()
    }
    if section.access:
        for key, header in _ACCESS_HEADERS.items():
            secret = named_secret(section.access, key, folder, "access.")
            if secret is None:
                raise ConfigError(f"access: give {key}_env or {key}_file")
            headers[header] = secret
    return headers


def _redis_url(section: BunkerSection, folder: Path) -> Secret | None:
    """It may hold a password, so it can be kept out of the file too."""
    secret = named_secret(section, "redis", folder)
    if secret and section.redis:
        raise ConfigError(f"redis: give redis or {secret.place}, not both")
    if section.redis:
        secret = Secret("redis", value=section.redis)
    if secret and section.turn_dir:
        raise ConfigError("turn_dir: the turn is kept in a directory or in Redis, not both")
    return secret


def _network(section: BunkerSection, folder: Path) -> Options:
    options: Options = {"proxy": section.proxy, "timeout": section.timeout_seconds}
    if section.ca_file:
        options["ca_file"] = folder / section.ca_file
    if section.turn_dir:
        options["turn_dir"] = folder / section.turn_dir
    return options
