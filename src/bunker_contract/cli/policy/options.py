"""What the `policy` commands share: options, errors and the two formats of an answer."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..common import CannotVerify, say

if TYPE_CHECKING:
    from coldcard_model import Firmware

Result = TypeVar("Result")

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="JSON has the fields of the Python result.",
)
chain_option = click.option(
    "--chain",
    type=click.Choice(["BTC", "XTN", "XRT"]),
    help="By default, what its paths and addresses suggest, or XTN.",
)
user_option = click.option(
    "--user", "users", multiple=True, metavar="NAME", help="A user who approves. May be repeated."
)
confirmed_option = click.option(
    "--confirmed", is_flag=True, help="The person at the keypad types the right code."
)
wallet_option = click.option(
    "--wallet", metavar="NAME", help="The device's name for the multisig wallet that pays."
)
hardware_option = click.option(
    "--hardware", is_flag=True, help="With a real device's 32-bit floats and wrapping ticks."
)


def profile(firmware: "Firmware | None", hardware: bool) -> "Firmware":
    """What `--firmware` and `--hardware` choose together."""
    from coldcard_model import DEFAULT_FIRMWARE

    firmware = firmware or DEFAULT_FIRMWARE
    return firmware.on_hardware() if hardware else firmware


@contextmanager
def bad_input_exits() -> Iterator[None]:
    """Turns what a question raises for its input into exit 2."""
    from coldcard_model import PolicyError

    try:
        yield
    except (PolicyError, ValueError) as error:
        raise CannotVerify(str(error)) from None


def answer(
    result: Result, form: str, in_words: Callable[[Result], Iterable[str]], **more: object
) -> None:
    """Prints a result. `more` goes before its fields in JSON."""
    import msgspec

    if form == "text":
        say("\n".join(in_words(result)))
        return
    document = msgspec.json.format(msgspec.json.encode(more | _with_names(result)), indent=1)
    if not document.isascii():
        # Escaped, so that a user's text cannot steer a terminal.
        document = msgspec.json.format(json.dumps(json.loads(document)).encode(), indent=1)
    click.echo(document)


def _with_names(value: Any) -> Any:
    """Named tuples as objects, which msgspec would make arrays."""
    if dataclasses.is_dataclass(value):
        names: Iterable[str] = [field.name for field in dataclasses.fields(value)]
    elif hasattr(value, "_fields"):
        names = value._fields
    elif isinstance(value, tuple):
        return [_with_names(each) for each in value]
    else:
        return value
    return {name: _with_names(getattr(value, name)) for name in names}
