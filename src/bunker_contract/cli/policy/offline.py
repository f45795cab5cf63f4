"""The `policy` commands that answer from files alone."""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..common import firmware_option
from .options import (
    answer,
    bad_input_exits,
    chain_option,
    confirmed_option,
    format_option,
    hardware_option,
    profile,
    user_option,
    wallet_option,
)

if TYPE_CHECKING:
    from coldcard_model import Chain, Firmware

    from ...analysis.backtest.cells import DateOrder

_FILE = click.Path(path_type=Path)
file_argument = click.argument("file", type=_FILE, metavar="POLICY")


@click.command()
@file_argument
@chain_option
@firmware_option
@hardware_option
@format_option
def explain(
    file: Path, chain: "Chain | None", firmware: "Firmware | None", hardware: bool, form: str
) -> None:
    """Show the summary and the hash that the device would show."""
    from ...analysis import explain_policy
    from .text import explanation_text

    with bad_input_exits():
        result = explain_policy(file, chain=chain, firmware=profile(firmware, hardware))
    answer(result, form, explanation_text)


@click.command()
@file_argument
@chain_option
@firmware_option
@hardware_option
@format_option
def lint(
    file: Path, chain: "Chain | None", firmware: "Firmware | None", hardware: bool, form: str
) -> None:
    """Find traps that the firmware loads without a word.

    With --firmware, also the keys that it would refuse, the addresses that it cannot pay and the
    protections that it lacks. Exit 1 if there are any.
    """
    from ...analysis import lint_policy
    from .text import lint_text

    with bad_input_exits():
        result = lint_policy(file, chain=chain, firmware=profile(firmware, hardware))
    answer(result, form, lint_text)
    sys.exit(bool(result.findings))


@click.command()
@file_argument
@click.argument("psbt", type=_FILE)
@user_option
@confirmed_option
@wallet_option
@click.option(
    "--fingerprint", metavar="HEX", help="The device's; by default the first in the PSBT."
)
@chain_option
@firmware_option
@hardware_option
@format_option
def would_sign(
    file: Path,
    psbt: Path,
    users: tuple[str, ...],
    confirmed: bool,
    wallet: str | None,
    fingerprint: str | None,
    chain: "Chain | None",
    firmware: "Firmware | None",
    hardware: bool,
    form: str,
) -> None:
    """Say which rule signs a PSBT, or why each says no.

    The budgets are taken to be unspent. Exit 0 if it is signed, and 1 if not.
    """
    from ... import analysis
    from .text import psbt_text

    with bad_input_exits():
        result = analysis.would_sign(
            file,
            psbt,
            users=users,
            confirmed=confirmed,
            wallet=wallet,
            fingerprint=fingerprint,
            chain=chain,
            firmware=profile(firmware, hardware),
        )
    answer(result, form, psbt_text)
    sys.exit(not result.signed)


@click.command()
@file_argument
@click.argument("payments", type=_FILE, metavar="PAYMENTS.csv")
@click.option(
    "--dates",
    type=click.Choice(["dmy", "mdy"]),
    help="Whether 3/2/2026 has the day or the month first, if no date in the file shows it.",
)
@click.option(
    "--booted",
    type=datetime.fromisoformat,
    metavar="TIME",
    help="When the device was switched on, for the tick wrap. By default, at the first payment.",
)
@confirmed_option
@wallet_option
@firmware_option
@hardware_option
@format_option
def backtest(
    file: Path,
    payments: Path,
    dates: "DateOrder | None",
    booted: datetime | None,
    confirmed: bool,
    wallet: str | None,
    firmware: "Firmware | None",
    hardware: bool,
    form: str,
) -> None:
    """Say what a policy would have done with past payments.

    PAYMENTS.csv has the columns `time` and `sats`, and may have `address` and `users`. Times
    without a zone are UTC. Refusals are an answer, so it exits 0 with them too.
    """
    from ...analysis import backtest_policy
    from .backtest_text import backtest_text

    with bad_input_exits():
        result = backtest_policy(
            file,
            payments,
            firmware=profile(firmware, hardware),
            wallet=wallet,
            confirmed=confirmed,
            booted=booted,
            dates=dates,
        )
    answer(result, form, backtest_text)


@click.command()
@click.argument("old", type=_FILE)
@click.argument("new", type=_FILE)
@firmware_option
@hardware_option
@format_option
def diff(old: Path, new: Path, firmware: "Firmware | None", hardware: bool, form: str) -> None:
    """Show each way in which NEW is looser or tighter than OLD.

    NEW is looser if some caller can get a payment signed that OLD never signs, can move more in
    some span of time, or gains by a setting. Exit 1 if so, 0 if not, and 2 if that is undecided.
    """
    from ...analysis import diff_policies
    from .text import diff_text

    with bad_input_exits():
        result = diff_policies(old, new, firmware=profile(firmware, hardware))
    answer(result, form, diff_text, is_looser=result.is_looser)
    sys.exit({False: 0, True: 1, None: 2}[result.is_looser])


@click.command()
@file_argument
@firmware_option
@hardware_option
@format_option
def exposure(file: Path, firmware: "Firmware | None", hardware: bool, form: str) -> None:
    """Show the most that can leave in an hour, a day and a week.

    That is for someone who has only the bunker, and for each set of users' secrets.
    """
    from ...analysis import policy_exposure
    from .text import exposure_text

    with bad_input_exits():
        result = policy_exposure(file, firmware=profile(firmware, hardware))
    answer(result, form, exposure_text)
