"""Hypothesis strategies for policies that the firmware loads, and for PSBTs of a fake's wallet."""

from collections.abc import Sequence
from hashlib import sha256
from random import Random
from typing import Any, cast

from hypothesis import strategies as st

from coldcard_model import (
    DEFAULT_FIRMWARE,
    PATTERNS,
    Chain,
    Firmware,
    Form,
    address_of,
    firmware_named,
    locking_script,
)
from fake_bunker import (
    DescriptorAccount,
    FakeBunker,
    Flaw,
    Payment,
    PolicyJson,
    RuleJson,
    build_psbt,
)

_FORMS = (Form.P2WPKH, Form.P2PKH, Form.P2SH, Form.P2WSH)
_RARELY = st.integers(0, 5).map(lambda roll: roll == 5)
_RARE_CONDITIONS: dict[str, st.SearchStrategy[Any]] = {
    "local_conf": st.just(True),
    "wallet": st.just("1"),
    "min_pct_self_transfer": st.sampled_from([10, 41, 50, 87.5, 100]),
    "patterns": st.lists(st.sampled_from(sorted(PATTERNS)), max_size=2, unique=True),
}


def addresses(chain: Chain = "XTN") -> st.SearchStrategy[str]:
    """Addresses from a small pool, so that a policy's whitelist and a PSBT's payees often meet."""
    scripts = [
        locking_script(form, sha256(bytes([number])).digest())
        for number in range(2)
        for form in _FORMS
    ]
    return st.sampled_from([str(address_of(script, chain)) for script in scripts])


def amounts() -> st.SearchStrategy[int]:
    """Amounts in sats. Round ones and their neighbours come up often, since there caps bite."""
    edges = [base + step for base in (1_000, 10_000, 50_000, 100_000) for step in (-1, 0, 1)]
    return st.sampled_from(edges) | st.integers(1, 1_000_000)


@st.composite
def rules(
    draw: st.DrawFn,
    users: Sequence[str] = ("alice",),
    chain: Chain = "XTN",
    firmware: Firmware | str = DEFAULT_FIRMWARE,
) -> RuleJson:
    """Rules that name only these users, and have only the keys that this firmware knows."""
    rule: dict[str, Any] = {
        "max_amount": draw(st.none() | amounts()),
        "per_period": draw(st.none() | amounts()),
        "whitelist": draw(st.just([]) | st.lists(addresses(chain), max_size=3, unique=True)),
    }
    if users and (named := draw(st.lists(st.sampled_from(users), unique=True))):
        rule["users"] = named
        rule["min_users"] = draw(st.integers(1, len(named)))
    for key, values in _RARE_CONDITIONS.items():
        if key in _profile(firmware).rule_keys and draw(_RARELY):
            rule[key] = draw(values)
    return cast(RuleJson, {key: value for key, value in rule.items() if value})


def policies(
    users: Sequence[str] = ("alice",),
    chain: Chain = "XTN",
    firmware: Firmware | str = DEFAULT_FIRMWARE,
) -> st.SearchStrategy[PolicyJson]:
    """Policies that this firmware loads. None has a cap of 0, so a reboot changes no rule."""
    multisig = _profile(firmware).multisig_share_word
    required: dict[str, st.SearchStrategy[Any]] = {
        "rules": st.lists(rules(users, chain, firmware), max_size=4),
        # The hours of 615 minutes read differently on hardware.
        "period": st.sampled_from([1, 60, 90, 615, 1440]),
        "allow_sl": st.just(13),
    }
    optional: dict[str, st.SearchStrategy[Any]] = {
        "msg_paths": st.sampled_from([["any"], ["m/84h/1h/0h/0/*"], ["m/1", "m/2'/*'"]]),
        "share_addrs": st.sampled_from([["m/84'/1'/0'/0/*"], [multisig, "any"]]),
        "notes": st.text(min_size=1, max_size=20),
        "set_sl": st.just("a secret for the locker"),
        "warnings_ok": st.booleans(),
        "must_log": st.booleans(),
        "priv_over_ux": st.booleans(),
    }
    documents = st.fixed_dictionaries(required, optional=optional)
    return cast(st.SearchStrategy[PolicyJson], documents)


def psbts(bunker: FakeBunker | None = None, *, flawed: bool = False) -> st.SearchStrategy[bytes]:
    """PSBTs of every script type and version that this fake's firmware signs.

    Without a fake they are for a default one. With `flawed`, each has one deliberate defect.
    """
    bunker = bunker or FakeBunker()
    device = bunker.device
    wallets = ["p2wpkh", "p2sh-p2wpkh", "p2pkh", *(wallet.name for wallet in device.wallets)]
    if device.firmware.psbt.spends_taproot:
        wallets.append("p2tr")
    versions = [0, 2] if device.firmware.psbt.reads_v2 else [0]
    return st.builds(
        build_psbt,
        st.sampled_from([DescriptorAccount(bunker.descriptor(wallet)) for wallet in wallets]),
        st.lists(st.builds(Payment, amounts(), addresses(device.chain)), max_size=3),
        inputs=st.integers(1, 3),
        change=st.lists(st.integers(10_000, 1_000_000), min_size=1, max_size=2),
        version=st.sampled_from(versions),
        flaw=st.sampled_from(Flaw) if flawed else st.none(),
        random=st.integers().map(Random),
    )


def _profile(firmware: Firmware | str) -> Firmware:
    return firmware_named(firmware) if isinstance(firmware, str) else firmware
