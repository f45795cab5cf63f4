"""The `policy` commands that read a bunker's stored status, which causes no device traffic."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from click.core import ParameterSource

from ..common import (
    CannotVerify,
    bunker_option,
    config_option,
    firmware_option,
    one_deployment,
    url_option,
)
from .options import (
    answer,
    bad_input_exits,
    confirmed_option,
    format_option,
    user_option,
    wallet_option,
)

if TYPE_CHECKING:
    from ckbunker_client import BunkerClient, Status
    from coldcard_model import Firmware


class _Bunker(NamedTuple):
    status: "Status"
    known: dict[str, Any]
    """What the config and the options say of its policy and firmware, as keyword arguments."""


@click.command()
@config_option
@url_option
@bunker_option
@firmware_option
@format_option
def budget(
    config: Path, url: str | None, bunker: str | None, firmware: "Firmware | None", form: str
) -> None:
    """Show what is left of a live bunker's budgets.

    It causes no device traffic, and --url needs no config. Exit 2 if the device does not say.
    """
    from ...analysis import budget_status
    from .text import budget_text

    with bad_input_exits():
        status, known = _read_bunker(config, url, bunker, firmware)
        result = budget_status(status, **known)
    answer(result, form, budget_text)
    sys.exit(2 if result.unknown else 0)


@click.command()
@click.argument("payment", metavar="SATS|PSBT")
@click.option("--to", "address", default="", metavar="ADDRESS", help="Where the SATS go.")
@user_option
@confirmed_option
@wallet_option
@config_option
@url_option
@bunker_option
@firmware_option
@format_option
def ask(
    payment: str,
    address: str,
    users: tuple[str, ...],
    confirmed: bool,
    wallet: str | None,
    config: Path,
    url: str | None,
    bunker: str | None,
    firmware: "Firmware | None",
    form: str,
) -> None:
    """Say whether a live bunker would sign a payment now.

    It also says with whom it would. The payment is an amount or a PSBT file. This causes no device
    traffic and costs no refusal, and --url needs no config.
    Exit 0 for yes, 1 for no, and 2 for unknown.
    """
    from ...analysis import Answer, forecast_payment
    from ...analysis.backtest.cells import read_sats
    from .text import forecast_text

    with bad_input_exits():
        is_amount = not payment.strip("0123456789.,_ ")
        sats_or_psbt = read_sats(payment, ",") if is_amount else Path(payment)
        status, known = _read_bunker(config, url, bunker, firmware)
        result = forecast_payment(
            status,
            sats_or_psbt,
            address=address,
            users=users,
            confirmed=confirmed,
            wallet=wallet,
            **known,
        )
    answer(result, form, forecast_text)
    sys.exit({Answer.YES: 0, Answer.NO: 1, Answer.UNKNOWN: 2}[result.answer])


def _read_bunker(
    config: Path, url: str | None, name: str | None, firmware: "Firmware | None"
) -> _Bunker:
    import asyncio

    from ckbunker_client import BunkerClient

    from ...config import ConfigError
    from ...engine.running import read_running

    source = click.get_current_context().get_parameter_source("config")
    if url and source is ParameterSource.DEFAULT and not config.exists():
        return _Bunker(asyncio.run(_status(BunkerClient(url))), {"firmware": firmware})
    deployment = one_deployment(config, url, name, firmware)
    try:
        status = asyncio.run(_status(deployment.client()))
    except ConfigError as error:
        raise CannotVerify(str(error)) from None
    known: dict[str, Any] = {"policy": deployment.document, "firmware": deployment.firmware}
    if read_running(deployment, status.hsm).proved_by_hash:
        known["pinned"] = [status.hsm.policy_hash]
    return _Bunker(status, known)


async def _status(client: "BunkerClient") -> "Status":
    from ckbunker_client import BunkerError

    try:
        return await client.status()
    except BunkerError as error:
        raise CannotVerify(str(error)) from None
    finally:
        await client.close()
