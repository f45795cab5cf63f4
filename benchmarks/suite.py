"""The README's test command, as a whole process."""

import subprocess

from .timing import ROOT, medians, row


def all_tests(_):
    return subprocess.run([ROOT / "scripts/test"], capture_output=True).returncode == 0


async def run():
    row("scripts/test", *await medians(range(1), all_tests), target="60 s")
