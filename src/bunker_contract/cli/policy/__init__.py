"""`hsm-validate policy`: questions about a policy, in a file or on a live bunker."""

import click

from .live import ask, budget
from .offline import backtest, diff, explain, exposure, lint, would_sign


@click.group(commands=[ask, backtest, budget, diff, explain, exposure, lint, would_sign])
def policy() -> None:
    """Answer questions about a policy, without troubling a device.

    POLICY is a file in the firmware's JSON. Exit 2 means that there is no answer, as for a policy
    that the firmware would not load.
    """
