"""How a run of releases reads, describes and hashes a policy.

A dialect is all that a status shows of the firmware, so every release with an HSM mode has one
here, and not only those that are modelled in full.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """The policy language of some releases."""

    releases: str
    """Which ones speak it, for people."""
    has_hash: bool
    rule_keys: frozenset[str]
    """The keys that a rule may have."""
    saves_zeros: bool
    """A cap of 0 outlives a reboot. Otherwise the rule then has no cap."""
    tidies_addresses: bool
    """In a whitelist, bech32 is put into lower case and an xpub is refused."""
    hardened_mark: str
    multisig_words: Mapping[str, str] = field(hash=False)
    """What `share_addrs` takes for the addresses of enrolled wallets, and how each is shown."""
    single_signer: str
    """What a summary says of a rule for the single-signature wallet."""
    wallet_kinds: tuple[str, ...]
    """What a summary may call an enrolled wallet. The first is for multisig."""
    address_values: str
    """How the line about `share_addrs` starts."""


_FIRST_KEYS = frozenset(
    {"per_period", "max_amount", "users", "min_users", "local_conf", "whitelist", "wallet"}
)

UP_TO_5_0_6 = Dialect(
    releases="Mk3, or up to 5.0.6",
    has_hash=False,
    rule_keys=_FIRST_KEYS,
    saves_zeros=True,
    tidies_addresses=False,
    hardened_mark="'",
    multisig_words={"p2sh": "(any P2SH)"},
    single_signer="non multisig",
    wallet_kinds=("multisig",),
    address_values="Address values values",
)

SINCE_5_0_7 = replace(
    UP_TO_5_0_6,
    releases="5.0.7 to 5.2.2, or 6.0.0X to 6.2.1X",
    has_hash=True,
    rule_keys=_FIRST_KEYS | {"whitelist_opts", "min_pct_self_transfer", "patterns"},
    saves_zeros=False,
)

SINCE_5_3_0 = replace(SINCE_5_0_7, releases="5.3.0 to 5.4.1", hardened_mark="h")

SINCE_5_4_2 = replace(SINCE_5_3_0, releases="5.4.2 to 5.4.3", tidies_addresses=True)

SINCE_5_4_4 = replace(SINCE_5_4_2, releases="5.4.4 to 5.6.1", address_values="Address values")

EDGE_6_2_2 = replace(
    SINCE_5_0_7,
    releases="6.2.2X",
    multisig_words={"p2sh": "(any P2SH)", "msas": "msas"},
    single_signer="singlesig only",
    wallet_kinds=("multisig", "miniscript"),
)

EDGE_SINCE_6_3_3 = replace(EDGE_6_2_2, releases="6.3.3X to 6.3.5X", hardened_mark="h")

EDGE_SINCE_6_4_0 = replace(
    SINCE_5_4_4,
    releases="6.4.0X to 6.6.0X",
    multisig_words={"msas": "(any miniscript)"},
    single_signer="singlesig only",
    wallet_kinds=("miniscript",),
)
