"""The fee and the output scripts, on each firmware."""

import pytest

from coldcard_model.bitcoin import psbt_fields as keys
from fake_bunker import Payment

from .kit import (
    ACCOUNTS,
    EDGE,
    MK3,
    NEW,
    OLD,
    add_input,
    answer,
    case,
    cases,
    drop_in,
    edge_limited,
    invalid,
    limited,
    make,
    psbt,
    signs,
)

NOT_UNDERSTOOD = "Output?: Sending to a script that is not well understood."
NOT_RELAYED = "OP_RETURN: TX may not be relayed by some nodes."
TAPROOT = ACCOUNTS["p2tr"](False, 9).script
NO_FEE = "Unable to calculate fee: Some input(s) haven't provided UTXO(s): 1"
UNKNOWN_COIN = add_input("stranger", drop_in(keys.PREVIOUS_TX, keys.WITNESS_UTXO))
MK3_MISSING = "Missing UTXO(s). Cannot determine value being signed"


def crashes(firmware):
    return (
        f"fake-bunker does not model how firmware {firmware.release} crashes on showing this output"
    )


def data(size, sats=0):
    return Payment(sats, b"\x6a\x4c" + bytes([size]) + bytes(size))


def paying(*payments):
    return psbt(pay=[Payment(9_000), *payments])


def too_high(percent):
    return f"Network fee bigger than 10% of total amount (it is {percent}%)."


def big(percent):
    return signs(1, f"Big Fee: Network fee is more than 5% of total value ({percent}%).")


# The outputs come to 59,000 sats.
test_fee = cases(
    case("none", psbt(fee=0), signs()),
    case("one sat too few", psbt(flaw="overspend"), "Outputs worth more than inputs!"),
    case("just under 5%", psbt(fee=2_949), signs()),
    case("5%", psbt(fee=2_950), big("5.0")),
    case("just under 10%", psbt(fee=5_899), big("10.0")),
    case("10%", psbt(fee=5_900), too_high(10)),
    case("everything", psbt(pay=[Payment(0)], change=()), too_high(100)),
)


@pytest.mark.parametrize(
    ("fee", "in_simulator", "on_hardware"),
    [
        (49_999_999, "signs 1, sends 1000000000", "signs 1, sends 1000000000 | Big Fee"),
        (99_999_999, "signs 1, sends 1000000000 | Big Fee", "Network fee bigger than 10%"),
    ],
)
def test_32_bit_floats_round_a_fee_up_to_its_limit(fee, in_simulator, on_hardware):
    raw = make(pay=10**9, change=(), fee=fee)
    assert answer(raw, NEW).split(":")[0] == in_simulator
    assert answer(raw, NEW.on_hardware()).startswith(on_hardware)


test_scripts = cases(
    case(
        "Taproot alone",
        psbt(pay=[Payment(9_000, TAPROOT)], change=()),
        signs(),
        mk3=signs(1, NOT_UNDERSTOOD),
    ),
    case(
        "Taproot",
        paying(Payment(1, TAPROOT)),
        signs(sent=9_001),
        mk3=signs(1, NOT_UNDERSTOOD, sent=9_001),
    ),
    case(
        "two unknown",
        paying(Payment(1, b"\x51"), Payment(1, b"\x52")),
        signs(1, "Output?: Sending to 2 not well understood script(s).", sent=9_002),
        mk3=signs(1, NOT_UNDERSTOOD, NOT_UNDERSTOOD, sent=9_002),
    ),
    case(
        "empty",
        paying(Payment(1, b"")),
        signs(1, "Output?: Sending to 1 not well understood script(s).", sent=9_001),
        mk3=crashes(MK3),
        old=invalid("an output has no script"),
        edge=invalid("an output has no script"),
    ),
    case(
        "worth nothing",
        paying(Payment(0)),
        signs(1, "Zero Value: Non-standard zero value output(s)."),
        mk3=signs(),
    ),
    case("80 bytes of data", paying(data(80)), signs()),
    case(
        "81 bytes of data",
        paying(data(81)),
        signs(1, NOT_RELAYED + "\nOP_RETURN > 80 bytes"),
        mk3=signs(),
    ),
    case(
        "data twice",
        paying(data(1), data(2)),
        signs(1, NOT_RELAYED + "\nMultiple OP_RETURN outputs: 2"),
        mk3=signs(),
    ),
    case(
        "data twice, once long",
        paying(data(1), data(81)),
        signs(1, NOT_RELAYED + "\nMultiple OP_RETURN outputs: 2\nOP_RETURN > 80 bytes"),
        mk3=signs(),
    ),
    case("a bare OP_RETURN", paying(Payment(0, b"\x6a")), signs(), mk3=crashes(MK3)),
    *(
        case(
            f"OP_RETURN {script.hex()}",
            paying(Payment(0, b"\x6a" + script)),
            signs(),
            mk3=crashes(MK3),
            old=crashes(OLD),
            edge=crashes(EDGE),
        )
        for script in (b"\x5d\1x", b"\x4d\1", b"\x51")
    ),
    case(
        "unchecked when the fee is unknown",
        psbt(UNKNOWN_COIN, pay=[Payment(9_000), Payment(0)], fee=50_000),
        signs(1, NO_FEE, limited(1)),
        mk3=MK3_MISSING,
        edge=signs(1, NO_FEE, edge_limited(1)),
    ),
)
