"""`init` and `probes`: the commands that write files to start from."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..text import printable
from .common import (
    CannotVerify,
    bunker_option,
    config_option,
    firmware_option,
    one_deployment,
    require_writable,
    say,
    write_atomically,
)

if TYPE_CHECKING:
    from ckbunker_client import Status
    from coldcard_model import Firmware

_INIT_TIMEOUT_SECONDS = 30


@click.command()
@click.option("--url", required=True, help="The bunker.")
@click.option("--output", type=click.Path(path_type=Path), default="config.yaml", show_default=True)
@click.option("--proxy", help="Such as socks5h://127.0.0.1:9050.")
@click.option("--ca-file", type=click.Path(path_type=Path), help="A private CA's certificate.")
@click.option(
    "--cookie-env",
    metavar="NAME",
    help="The environment variable with a logged-in browser's cookie.",
)
def init(
    url: str, output: Path, proxy: str | None, ca_file: Path | None, cookie_env: str | None
) -> None:
    """Write a commented config, and a policy file beside it, from what the bunker shows."""
    from ..config.scaffold import config_text, shown_policy

    require_writable(output)
    policy_file = output.with_name(f"{output.stem}-policy.json")
    for path in output, policy_file:
        if path.exists():
            raise CannotVerify(f"{path} exists; move it away or choose another --output")
    status = _status(url, proxy, ca_file, cookie_env)
    if not status.connected:
        raise click.ClickException("the Coldcard is detached")
    if not status.hsm.active:
        raise click.ClickException("the Coldcard is not in HSM mode")
    connection = {
        "url": url,
        "proxy": proxy,
        "ca_file": str(ca_file.resolve()) if ca_file else None,
        "cookie_env": cookie_env,
    }
    policy = shown_policy(status)
    write_atomically(output, config_text(connection, status, policy, policy_file.name))
    if policy:
        write_atomically(policy_file, json.dumps(policy, indent=2) + "\n")
        done = f"Wrote {output} and {policy_file}. Review both"
    else:
        done = f"Wrote {output} but the policy is hidden or unreadable. Save it as {policy_file}"
    say(f"{done}, then: hsm-validate run --passive --config {output}")


def _status(url: str, proxy: str | None, ca_file: Path | None, cookie_env: str | None) -> "Status":
    from ckbunker_client import BunkerError, SyncBunkerClient

    from ..config import ConfigError, Secret

    try:
        cookie = Secret("--cookie-env", cookie_env).read() if cookie_env else None
        with SyncBunkerClient(
            url, proxy=proxy, ca_file=ca_file, cookie=cookie, timeout=_INIT_TIMEOUT_SECONDS
        ) as client:
            return client.status()
    except (ValueError, ConfigError) as error:
        raise CannotVerify(str(error)) from None
    except BunkerError as error:
        raise click.ClickException(printable(str(error))) from None


@click.command()
@config_option
@bunker_option
@firmware_option
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    default="probes",
    show_default=True,
    help="A folder.",
)
def probes(config: Path, bunker: str | None, firmware: "Firmware | None", output: Path) -> None:
    """Write the PSBTs that the active checks would send, one file for each check."""
    from dataclasses import replace

    from ..checks.plan import plan
    from ..config import ConfigError
    from ..engine.target import NO_WALLET

    deployment = one_deployment(config, None, bunker, firmware)
    if not deployment.wallet:
        raise CannotVerify(NO_WALLET)
    try:
        checks = plan(replace(deployment, fixtures={}))
        output.mkdir(parents=True, exist_ok=True)
    except (ConfigError, OSError) as error:
        raise CannotVerify(str(error)) from None
    policy = deployment.policy
    for check in checks:
        if check.only_if_hidden and not policy.priv_over_ux:
            continue
        if check.probe and check.probe.suits(policy, policy.firmware):
            path = output / f"{check.id}.psbt"
            write_atomically(path, check.probe.build(deployment.wallet))
            say(f"{path}: {check.probe}")
