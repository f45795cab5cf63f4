"""What the commands share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..text import printable

if TYPE_CHECKING:
    from coldcard_model import Firmware

    from ..config import Deployment


class CannotVerify(click.ClickException):
    """The command could not do its work, which is no verdict on what it was asked about."""

    exit_code = 2

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


def _firmware(ctx: click.Context, param: click.Parameter, release: str | None) -> "Firmware | None":
    if release is None:
        return None
    from coldcard_model import firmware_named

    try:
        return firmware_named(release)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


config_option = click.option(
    "--config",
    type=click.Path(path_type=Path),
    default="config.yaml",
    show_default=True,
    help="The deployment.",
)
url_option = click.option("--url", help="Overrides the url in the config.")
bunker_option = click.option(
    "--bunker", metavar="NAME", help="Only this one of the config's named bunkers."
)
firmware_option = click.option(
    "--firmware",
    metavar="RELEASE",
    callback=_firmware,
    help="The Coldcard's firmware, such as 4.2.0.",
)
"""Gives a `Firmware`, or None."""


def one_deployment(
    config: Path, url: str | None, bunker: str | None, firmware: "Firmware | None" = None
) -> "Deployment":
    """The config's only bunker, or the one named. Raises CannotVerify."""
    from ..config import ConfigError, load_deployments

    try:
        deployment, *others = load_deployments(config, url, bunker, firmware)
    except ConfigError as error:
        raise CannotVerify(str(error)) from None
    if others:
        raise CannotVerify(f"{config} has several bunkers: choose one with --bunker")
    return deployment


def say(text: str) -> None:
    """Print text that may come from a bunker or a file."""
    click.echo(printable(text))


def say_progress(text: str) -> None:
    """Tell the person what is going on, apart from the report."""
    click.secho(f"        {printable(text)}", err=True, dim=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    """A reader sees the old file or the new one, never a part. Raises CannotVerify."""
    if isinstance(content, str):
        content = content.encode()
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise CannotVerify(f"cannot write {path}: {error.strerror}") from None


def require_writable(path: Path) -> None:
    """Before a run costs the device anything. Raises CannotVerify."""
    something_else = path.exists() and not path.is_file()
    if something_else or not os.access(path.parent, os.W_OK):
        raise CannotVerify(
            f"cannot write {path}: it must be a file in a folder that exists and may be written"
        )
