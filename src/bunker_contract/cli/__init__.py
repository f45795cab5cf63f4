"""`hsm-validate`. Commands import what they need when they run, so that --help stays quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import click

from ..text import printable
from . import policy, recording, setup, validate
from .common import CannotVerify

_NAGIOS_UNKNOWN = 3
_UNDER_NAGIOS = "bunker_contract.nagios"


class _Commands(click.Group):
    """Under `--format nagios` a usage error must not exit 2, which Nagios takes for critical."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        nagios = "--format=nagios" in args or ("--format", "nagios") in pairwise(args)
        ctx.meta[_UNDER_NAGIOS] = nagios
        with _errors_as_unknown(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _errors_as_unknown(ctx):
            try:
                return super().invoke(ctx)
            except KeyboardInterrupt:
                # click would exit 1, which here is a verdict.
                raise CannotVerify("interrupted") from None


@contextmanager
def _errors_as_unknown(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except click.ClickException as error:
        if not ctx.meta[_UNDER_NAGIOS]:
            raise
        problem = " ".join(printable(error.format_message()).replace("|", "/").split())
        click.echo(f"HSM UNKNOWN - {problem}")
        error.show()
        ctx.exit(_NAGIOS_UNKNOWN)


@click.group(
    cls=_Commands,
    commands=[
        validate.demo,
        validate.run,
        setup.init,
        setup.probes,
        recording.record,
        recording.compare,
        policy.policy,
    ],
)
def main() -> None:
    """Check that a CKBunker deployment holds its policy, without harming the device."""
