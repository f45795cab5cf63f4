"""`record` and `compare`: holding the fake against a real deployment."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .common import (
    CannotVerify,
    bunker_option,
    config_option,
    firmware_option,
    one_deployment,
    require_writable,
    say,
    say_progress,
    url_option,
    write_atomically,
)

if TYPE_CHECKING:
    from coldcard_model import Firmware

    from ..recordings.compare import Comparison


@click.command()
@config_option
@url_option
@bunker_option
@click.option(
    "--output", type=click.Path(path_type=Path), default="recording.json", show_default=True
)
def record(config: Path, url: str | None, bunker: str | None, output: Path) -> None:
    """Run the checks, save the conversation without its secrets, and compare the fake with it.

    It costs what `run` costs, and holds the turn throughout, so payouts wait until it ends.
    Exit 0: the fake agrees. 1: it differs. 2: nothing could be recorded.
    """
    import asyncio

    from ..checks.plan import plan
    from ..config import ConfigError
    from ..recordings.record import Recorder
    from .execution import INTERRUPTED, Job, run_jobs

    require_writable(output)
    try:
        recorder = Recorder(one_deployment(config, url, bunker), say_progress)
        job = Job(recorder.target, plan(recorder.target.deployment), keeps_turn=True)
        say_progress("record holds the turn until it ends: other callers wait, or time out")
        [report] = asyncio.run(run_jobs([job], show=True))
        if INTERRUPTED in report.lines:
            raise CannotVerify("nothing was saved: the run was interrupted")
        recording = recorder.recording()
    except (ConfigError, ValueError) as error:
        raise CannotVerify(str(error)) from None
    # The run cost the device something, so it is saved even if the fake cannot play it.
    write_atomically(output, json.dumps(recording, indent=1) + "\n")
    comparison = _compare_file(output, None)
    write_atomically(output, json.dumps(comparison.recording, indent=1) + "\n")
    sys.exit(int(bool(comparison.differences)))


@click.command()
@click.argument("recordings", nargs=-1, required=True, type=click.Path(path_type=Path))
@firmware_option
def compare(recordings: tuple[Path, ...], firmware: "Firmware | None") -> None:
    """Say where the fake would have answered otherwise than in a recording. Exit 1 if anywhere.

    The fake runs the firmware that the recording names, or the one that fits it.
    """
    differing = [path for path in recordings if _compare_file(path, firmware).differences]
    sys.exit(int(bool(differing)))


def _compare_file(path: Path, firmware: "Firmware | None") -> "Comparison":
    import asyncio

    from coldcard_model import DeviceError, NotModelled

    from ..recordings.compare import compare_on_best_fit
    from ..recordings.format import read_recording

    try:
        comparison = asyncio.run(compare_on_best_fit(read_recording(path), firmware))
    except (OSError, ValueError, DeviceError, NotModelled) as error:
        raise CannotVerify(f"{path} cannot be played as a recording: {error}") from None
    except (LookupError, TypeError, AttributeError, RecursionError, ExceptionGroup) as error:
        raise CannotVerify(f"{path} cannot be played as a recording: {error!r}") from None
    recording, found = comparison
    total = f"{path}: {len(found)} difference(s) in {len(recording['steps'])} steps"
    say("\n".join([*found, f"{total}, on firmware {recording['device']['firmware']}"]))
    return comparison
