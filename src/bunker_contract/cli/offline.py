"""The commands that need no bunker."""

import json
import sys
from pathlib import Path

import click

from ..text import printable
from .common import CannotVerify, bunker_option, config_option, write_atomically


@click.command()
@config_option
@bunker_option
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    default="probes",
    show_default=True,
    help="A folder.",
)
def probes(config: Path, bunker: str | None, output: Path) -> None:
    """Write the PSBTs that the active checks would send, one file for each check."""
    from dataclasses import replace

    from ..checks.plan import plan
    from ..config.config_file import ConfigError
    from ..config.deployment import load_deployments

    try:
        deployment, *others = load_deployments(config, only=bunker)
        if others or not deployment.wallet:
            raise ConfigError(
                "choose one bunker with --bunker"
                if others
                else "probes need wallet.descriptor or fixtures"
            )
        checks = plan(replace(deployment, fixtures={}))
        output.mkdir(parents=True, exist_ok=True)
    except (ConfigError, OSError) as error:
        raise CannotVerify(str(error)) from None
    for check in checks:
        if check.probe and (deployment.policy.priv_over_ux or not check.only_if_hidden):
            write_atomically(
                path := output / f"{check.id}.psbt", check.probe.build(deployment.wallet)
            )
            _say(f"{path}: {check.probe}")


@click.command()
@click.argument("recordings", nargs=-1, required=True, type=click.Path(path_type=Path))
def compare(recordings: tuple[Path, ...]) -> None:
    """Say where the fake would have answered otherwise than in a recording. Exit 1 if anywhere."""
    import asyncio

    from coldcard_model.errors import DeviceError

    from ..recordings import compare as comparison

    differing = False
    for path in recordings:
        try:
            recording = json.loads(path.read_bytes())
            found = asyncio.run(comparison.compare(recording))
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            DeviceError,
            ExceptionGroup,
        ) as error:
            raise CannotVerify(f"{path} cannot be played as a recording: {error!r}") from None
        _say(
            "\n".join(
                [*found, f"{path}: {len(found)} difference(s) in {len(recording['steps'])} steps"]
            )
        )
        differing |= bool(found)
    sys.exit(differing)


def _say(text: str) -> None:
    click.echo(printable(text))
