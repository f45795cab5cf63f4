"""What the commands share."""

import os
from pathlib import Path

import click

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


class CannotVerify(click.ClickException):
    exit_code = 2


def write_atomically(path: Path, content: str | bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise CannotVerify(f"cannot write {path}: {error.strerror}") from None


def require_writable(path: Path) -> None:
    """Before a run costs the device anything."""
    if (
        path.is_dir()
        or not os.access(path.parent, os.W_OK)
        or (path.exists() and not path.is_file())
    ):
        raise CannotVerify(
            f"cannot write {path}: it must be a file in a folder that exists and may be written"
        )
