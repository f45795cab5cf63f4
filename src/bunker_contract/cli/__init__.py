"""`hsm-validate`. Commands import what they need when they run, so that --help stays quick."""

import click

from . import live, offline, policy


@click.group(
    commands=[
        live.demo,
        live.run,
        live.init,
        live.record,
        offline.compare,
        offline.probes,
        policy.policy,
    ]
)
def main() -> None:
    """Check that a CKBunker deployment holds its policy, without harming the device."""
