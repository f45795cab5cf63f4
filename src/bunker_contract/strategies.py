"""Hypothesis strategies for policies that the firmware loads, and for PSBTs of a fake's wallet."""

from collections.abc import Sequence
from hashlib import sha256
from random import Random
from typing import Any, cast

from hypothesis import strategies as st

from coldcard_model.bitcoin.chain import Chain, Form, address_of, locking_script
from coldcard_model.policy.policy import PATTERNS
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


def addresses(chain: Chain = "XTN") -> st.SearchStrategy[str]:
    """From a small pool, so that a policy's whitelist and a PSBT's payees often meet."""
    scripts = [
        locking_script(form, sha256(bytes([number])).digest())
        for number in range(2)
        for form in _FORMS
    ]
    return st.sampled_from([str(address_of(script, chain)) for script in scripts])


def amounts() -> st.SearchStrategy[int]:
    """Round ones and their neighbours come up often, since that is where caps bite."""
    edges = [base + step for base in (1_000, 10_000, 50_000, 100_000) for step in (-1, 0, 1)]
    return st.sampled_from(edges) | st.integers(1, 1_000_000)


@st.composite
def rules(draw: st.DrawFn, users: Sequence[str] = ("alice",), chain: Chain = "XTN") -> RuleJson:
    def rarely(strategy: st.SearchStrategy[Any]) -> Any:
        return draw(strategy) if draw(st.integers(0, 5)) == 5 else None

    named = draw(st.lists(st.sampled_from(users), unique=True)) if users else []
    rule = {
        "max_amount": draw(st.none() | amounts()),
        "per_period": draw(st.none() | amounts()),
        "users": named,
        "min_users": draw(st.integers(1, len(named))) if named else None,
        "whitelist": draw(st.just([]) | st.lists(addresses(chain), max_size=3, unique=True)),
        "local_conf": rarely(st.just(True)),
        "wallet": rarely(st.just("1")),
        "min_pct_self_transfer": rarely(st.sampled_from([10, 50, 87.5, 100])),
        "patterns": rarely(st.lists(st.sampled_from(sorted(PATTERNS)), max_size=2, unique=True)),
    }
    return cast(RuleJson, {key: value for key, value in rule.items() if value})


def policies(
    users: Sequence[str] = ("alice",), chain: Chain = "XTN"
) -> st.SearchStrategy[PolicyJson]:
    """They name only these users, and have no cap of 0, so a reboot does not change their rules."""
    required: dict[str, st.SearchStrategy[Any]] = {
        "rules": st.lists(rules(users, chain), max_size=4),
        "period": st.sampled_from([1, 60, 90, 1440]),
        "allow_sl": st.just(13),
    }
    optional: dict[str, st.SearchStrategy[Any]] = {
        "msg_paths": st.sampled_from([["any"], ["m/84h/1h/0h/0/*"], ["m/1", "m/2h/*h"]]),
        "notes": st.text(min_size=1, max_size=20),
        "set_sl": st.just("a secret for the locker"),
        **dict.fromkeys(("warnings_ok", "must_log", "priv_over_ux"), st.booleans()),
    }
    return st.fixed_dictionaries(required, optional=optional).map(
        lambda policy: cast(PolicyJson, policy)
    )


def psbts(bunker: FakeBunker | None = None, *, flawed: bool = False) -> st.SearchStrategy[bytes]:
    """Of every script type of this fake, or of a default one. With `flawed`, each has one deliberate defect."""
    bunker = bunker or FakeBunker()
    wallets = ["p2wpkh", "p2sh-p2wpkh", "p2pkh", *(wallet.name for wallet in bunker.device.wallets)]
    return st.builds(
        build_psbt,
        st.sampled_from([DescriptorAccount(bunker.descriptor(wallet)) for wallet in wallets]),
        st.lists(st.builds(Payment, amounts(), addresses(bunker.device.chain)), max_size=3),
        inputs=st.integers(1, 3),
        change=st.lists(st.integers(10_000, 1_000_000), min_size=1, max_size=2),
        version=st.sampled_from([0, 2]),
        flaw=st.sampled_from(Flaw) if flawed else st.none(),
        random=st.integers().map(Random),
    )
