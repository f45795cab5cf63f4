"""Sighash flags, on each firmware."""

from .kit import (
    PARTLY,
    add_input,
    case,
    cases,
    flag,
    invalid,
    late,
    limited,
    presigned,
    psbt,
    signs,
)

CAUTION = "Caution: Some inputs have unusual SIGHASH values not used in typical cases."
ONLY_ALL = "Can only do SIGHASH_ALL"


NONE = "Sighash NONE is not allowed as funds could be going anywhere."
SINGLE = "Sighash SINGLE is not allowed as some outputs could be changed."

test_sighash_flags = cases(
    case("ALL", psbt(flag(1)), signs()),
    case("ALL, anyone can pay", psbt(flag(0x81)), signs(1, CAUTION), mk3=ONLY_ALL),
    *(case(f"NONE {n:x}", psbt(flag(n)), NONE, mk3=ONLY_ALL) for n in (2, 0x82)),
    *(
        case(
            f"SINGLE {n:x}",
            psbt(flag(n)),
            SINGLE,
            mk3=ONLY_ALL,
            old=signs(1, CAUTION),
            edge=signs(1, CAUTION),
        )
        for n in (3, 0x83)
    ),
    case(
        "SINGLE without its output",
        psbt(flag(3, 2), inputs=3),
        SINGLE,
        mk3=ONLY_ALL,
        old=late("SIGHASH_SINGLE input 2 has no output"),
        edge=late("SIGHASH_SINGLE input 2 has no output"),
    ),
    case("unknown", psbt(flag(0x41)), "Unsupported sighash flag 0x41", mk3=ONLY_ALL),
    case(
        "DEFAULT outside Taproot",
        psbt(flag(0)),
        "Unsupported sighash flag 0x0",
        mk3=ONLY_ALL,
        edge=invalid("SIGHASH_DEFAULT is only for Taproot"),
    ),
    case(
        "on a self-transfer",
        psbt(flag(0x81), pay=0),
        "Only sighash ALL is allowed for pure consolidation transactions.",
        mk3=ONLY_ALL,
        edge="Only sighash ALL/DEFAULT is allowed for pure consolidation transactions.",
    ),
    case(
        "unknown, on another's input",
        psbt(add_input("stranger", flag(0x41))),
        signs(1, limited(1)),
        mk3=ONLY_ALL,
        old=signs(),
        edge="Unsupported sighash flag 0x41",
    ),
    case(
        "NONE, on an input of ours that is signed",
        psbt(add_input("p2wpkh", flag(2), presigned())),
        NONE,
        mk3=ONLY_ALL,
        edge=signs(1, PARTLY),
    ),
)
