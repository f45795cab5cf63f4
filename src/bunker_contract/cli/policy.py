"""`hsm-validate policy`: questions about a policy file."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..text import printable
from .common import CannotVerify

if TYPE_CHECKING:
    from coldcard_model.bitcoin.chain import Chain
    from coldcard_model.policy.policy import Policy

file_argument = click.argument("file", type=click.Path(path_type=Path))
chain_option = click.option(
    "--chain",
    type=click.Choice(["BTC", "XTN", "XRT"]),
    help="By default, what its paths and addresses suggest, or XTN.",
)


@click.group()
def policy() -> None:
    """Examine a policy file on the fake's engine. Exit 2 if the firmware would not load it."""


@policy.command()
@file_argument
@chain_option
def explain(file: Path, chain: "Chain | None") -> None:
    """Show the summary and the hash that the device would show."""
    from coldcard_model.policy.summary import summarise

    from ..analysis.offline import likely_chain, load

    _, loaded = _load(file)
    chain, rebooted = chain or likely_chain(loaded), load(loaded.saved())
    _say(f"{summarise(loaded, chain)}\nPolicy hash: {loaded.hash}")
    if rebooted.rules != loaded.rules:
        _say(f"\nAfter a reboot the rules change:\n{summarise(rebooted, chain)}")
    if rebooted.hash != loaded.hash:
        _say(f"Policy hash after a reboot: {rebooted.hash}")


@policy.command()
@file_argument
@click.argument("psbt", type=click.Path(path_type=Path))
@click.option(
    "--user", "users", multiple=True, metavar="NAME", help="A user who approves. May be repeated."
)
@click.option("--confirmed", is_flag=True, help="The person at the keypad types the right code.")
@click.option("--wallet", metavar="NAME", help="The device's name for the PSBT's multisig wallet.")
@click.option(
    "--fingerprint", metavar="HEX", help="The device's; by default the first in the PSBT."
)
@chain_option
def would_sign(
    file: Path,
    psbt: Path,
    users: tuple[str, ...],
    confirmed: bool,
    wallet: str | None,
    fingerprint: str | None,
    chain: "Chain | None",
) -> None:
    """Say which rule signs a PSBT with its budget unspent, or why each says no. Exit 0: signed. 1: not."""
    from ckbunker_client import BunkerError, load_psbt
    from coldcard_model.errors import DeviceError, NotModelled
    from coldcard_model.errors import explain as in_words
    from coldcard_model.policy.rules import judge
    from fake_bunker.builders.policies import names_in

    from ..analysis import offline

    document, loaded = _load(file)
    named, wallets = names_in(document)
    if unknown := set(users) - set(named):
        raise CannotVerify(f"--user: the policy names no user {min(unknown)!r}")
    try:
        raw, ours = load_psbt(psbt), bytes.fromhex(fingerprint) if fingerprint else None
        address = offline.first_address(raw, ours)
        if not wallet and len(wallets) > 1 and offline.assumed_wallets(address, ""):
            raise CannotVerify(f"say with --wallet whether the PSBT is of {' or '.join(wallets)}")
        chain = (
            chain
            or offline.chain_of_path(address.first_origin.path)
            or offline.likely_chain(loaded)
        )
        found = offline.review_as(
            address, raw, chain, wallet or next(iter(wallets), "(unnamed)"), ours
        )
    except (BunkerError, NotModelled, ValueError) as error:
        raise CannotVerify(f"{psbt}: {error}") from None
    except DeviceError as error:
        _say(f"Not signed: the device cannot process it: {in_words(error)}")
        sys.exit(1)
    verdict = judge(loaded, found, users, confirmed=confirmed)
    whose = (
        f"multisig wallet {found.wallet.name}"
        if found.wallet
        else f"wallet {found.fingerprint.hex().upper()}"
    )
    lines = [
        f"It sends {found.sats_sent:,} sats on {chain}, assuming that the device holds {whose}."
    ]
    lines += [f"warning: {label}: {text}" for label, text in found.warnings]
    lines += [f"rule #{number}: {reason}" for number, reason in enumerate(verdict.reasons, 1)]
    lines.append(
        f"Signed by rule #{verdict.rule}."
        if verdict.rule
        else f"Refused: {verdict.veto or 'no rule signs it'}."
    )
    _say("\n".join(lines))
    sys.exit(verdict.rule is None)


@policy.command()
@file_argument
@chain_option
def lint(file: Path, chain: "Chain | None") -> None:
    """Find traps that the firmware loads without a word. Exit 1 if there are any."""
    from ..analysis import lint as linter
    from ..analysis.offline import likely_chain

    document, loaded = _load(file)
    chain = chain or likely_chain(loaded)
    findings = list(linter.lint(document, loaded, chain))
    _say(
        "\n".join(
            [
                *(f"{code}: {text}" for code, text in findings),
                f"{len(findings)} finding(s), for {chain}.",
            ]
        )
    )
    sys.exit(bool(findings))


def _load(file: Path) -> "tuple[dict[str, Any], Policy]":
    from coldcard_model.errors import PolicyError
    from fake_bunker.builders.policies import read_policy_file

    from ..analysis.offline import load

    try:
        document = read_policy_file(file)
    except PolicyError as error:
        raise CannotVerify(printable(str(error))) from None
    try:
        return document, load(document)
    except PolicyError as error:
        raise CannotVerify(printable(f"{file}: the firmware would not load it: {error}")) from None


def _say(text: str) -> None:
    click.echo(printable(text))
