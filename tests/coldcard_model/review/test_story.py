"""The preview, beyond what the recordings hold."""

import pytest

from coldcard_model.bitcoin import psbt_fields as keys
from coldcard_model.bitcoin.chain import Form, address_of, locking_script
from coldcard_model.bitcoin.transaction import FINAL_SEQUENCE
from coldcard_model.review.story import tell
from coldcard_model.review.timelocks import describe_locks
from fake_bunker import Payment

from .kit import (
    ACCOUNTS,
    EDGE,
    MK3,
    NEW,
    OLD,
    add_input,
    drop_in,
    make,
    pubkey,
    reviewed,
    set_output,
    set_tx,
)

PAYEE = address_of(Payment(0).to, "XTN")
CHANGE = [address_of(ACCOUNTS["p2wpkh"](True, n).script, "XTN") for n in range(22)]
BY_TIME = 1 << 22


def story(firmware, *edits, **shape):
    return tell(reviewed(make(*edits, **shape), firmware))


def amounts(text):
    return [int(line[2:10]) for line in text.splitlines() if line.startswith("0.")]


@pytest.mark.parametrize("firmware", [OLD, NEW, EDGE], ids=repr)
def test_a_payment_on_the_mk4(firmware):
    assert story(firmware, set_tx(locktime=9), fee=3_000) == (
        "(1 warning below)\n\nSending 0.00009000 XTN\nNetwork fee 0.00003000 XTN\n\n"
        f" 1 input\n 2 outputs\n\n0.00009000 XTN\n - to address -\n {PAYEE}\n\n"
        f"Change back:\n0.00050000 XTN\n - to address -\n {CHANGE[0]}\n\n"
        "TX LOCKTIMES\n\n- Abs Locktime: This tx can only be spent after block height of 9\n\n"
        "---WARNING---\n\n- Big Fee: Network fee is more than 5% of total value (5.1%).\n\n"
    )


def test_a_payment_on_the_mk3_whose_script_warning_is_not_counted():
    payments = [Payment(9_000), Payment(1, b"\x51")]
    assert story(MK3, pay=payments, change=[20_000, 30_000], fee=3_000) == (
        f"(1 warning below)\n\n0.00009000 XTN\n - to address -\n{PAYEE}\n\n"
        "0.00000001 XTN\n - to script -\n51\n\nNetwork fee:\n0.00003000 XTN\n\n"
        f"Change back:\n0.00050000 XTN\n - to addresses -\n{CHANGE[0]}\n{CHANGE[1]}\n\n"
        "---WARNING---\n\n- Big Fee: Network fee is more than 5% of total value (5.1%).\n\n"
        "- Output?: Sending to a script that is not well understood.\n\n"
    )


def test_the_mk3_has_no_alert_for_a_script_warning_alone():
    assert story(MK3, pay=[Payment(9_000, b"\x51")]).startswith("0.00009000 XTN\n - to script")


def test_a_self_transfer():
    assert story(NEW, pay=0, inputs=2) == (
        "Consolidating 0.00050000 XTN\nwithin wallet.\n\nNetwork fee 0.00000200 XTN\n\n"
        f" 2 inputs\n 1 output\n\nChange back:\n0.00050000 XTN\n - to address -\n {CHANGE[0]}\n\n"
    )
    assert story(MK3, pay=0, inputs=2) == (
        "Consolidating\n0.00050000 XTN\nwithin wallet.\n\n2 ins - fee\n = 1 outs\n\n"
        "Network fee:\n0.00000200 XTN\n\n"
        f"Change back:\n0.00050000 XTN\n - to address -\n{CHANGE[0]}\n"
    )


def test_without_a_fee_or_change():
    unknown = add_input("stranger", drop_in(keys.PREVIOUS_TX, keys.WITNESS_UTXO))
    assert story(NEW, unknown, change=()).startswith(
        "(2 warnings below)\n\nSending 0.00009000 XTN\n 2 inputs\n 1 output\n\n"
        f"0.00009000 XTN\n - to address -\n {PAYEE}\n\n---WARNING---"
    )
    assert "Sending 0.00000000 XTN\n 2 inputs" in story(NEW, unknown, pay=0)


def test_only_edge_names_the_wallet():
    assert story(EDGE, wallet="p2wsh").startswith("Wallet: p2wsh\n\nSending")
    assert story(NEW, wallet="p2wsh").startswith("Sending")


def test_the_mk4_shows_the_ten_largest_payments_and_the_mk3_does_not_sort_them():
    payments = [Payment(sats) for sats in (3, 1, 4, 15, 9, 2, 6, 5, 35, 8, 7, 1, 9)]
    new, mk3 = (story(each, pay=payments, change=(), fee=0) for each in (NEW, MK3))
    assert amounts(new) == [35, 15, 9, 9, 8, 7, 6, 5, 4, 3]
    assert new.endswith(
        "\n\n.. plus 3 smaller output(s), not shown here, which total: 0.00000004 XTN\n\n"
    )
    assert amounts(mk3) == [9, 7, 3, 1, 4, 15, 9, 2, 6, 5, 0]
    assert (
        "\n\n.. plus 3 more smaller output(s), not shown here, which total: 0.00000044 XTN\n\nN"
        in mk3
    )
    assert amounts(story(NEW, pay=payments[:9], change=(), fee=0))[:3] == [3, 1, 4]


def test_the_mk3_warns_of_each_script_that_it_draws_and_of_no_other():
    def warnings(sats):
        payments = [*[Payment(5)] * 10, Payment(sats, b"\x51"), Payment(9)]
        return len(reviewed(make(pay=payments), MK3).warnings)

    assert [warnings(5), warnings(6)] == [0, 1]


def test_the_mk4_shows_twenty_change_outputs_and_the_mk3_all():
    new, mk3 = (story(each, change=range(1_000, 1_022)) for each in (NEW, MK3))
    listed = "".join(f" {address}\n\n" for address in CHANGE[:1:-1])
    rest = ".. plus 2 smaller change output(s), not shown here, which total: 0.00002001 XTN\n\n"
    assert new.endswith(f"0.00022231 XTN\n - to addresses -\n{listed}{rest}")
    assert mk3.endswith(" - to addresses -\n" + "\n".join(CHANGE) + "\n")


def test_change_to_a_bare_key_is_shown_as_its_script():
    script = locking_script(Form.P2PK, pubkey("m/84h/1h/0h/1/0"))
    assert story(NEW, set_output(1, script=script)).endswith(
        f" - to address -\n {script.hex()}\n\n"
    )


LONG = bytes(range(161))


@pytest.mark.parametrize(
    ("firmware", "script", "shown"),
    [
        (NEW, b"\x02hi", " - OP_RETURN -\n6869 (ascii: hi)\n"),
        (NEW, b"\x02h\n", " - OP_RETURN -\n680a\n"),
        (NEW, b"\x01\xff", " - OP_RETURN -\nff\n"),
        (NEW, b"\x4d\x02\0hi", " - OP_RETURN -\n6869 (ascii: hi)\n"),
        (NEW, b"", " - OP_RETURN -\nnull-data\n"),
        (NEW, b"\0", " - OP_RETURN -\nnull-data\n"),
        (NEW, b"\x4c\xa0" + LONG[:160], f" - OP_RETURN -\n{LONG[:160].hex()}\n"),
        (NEW, b"\x4c\xa1" + LONG, f" - OP_RETURN -\n{LONG[:80].hex()}\n ⋯\n{LONG[81:].hex()}\n"),
        (MK3, b"\x4c\xa1" + LONG, f" - OP_RETURN -\n{LONG.hex()}\n"),
        (NEW, b"\x01h\x01i", " - to script -\n6a01680169\n"),
        (OLD, b"\x01h\x01i", " - OP_RETURN -\n68 (ascii: h)\n"),
        (NEW, b"\x02h", " - to script -\n6a0268\n"),
        (OLD, b"\x02h", " - OP_RETURN -\n68 (ascii: h)\n"),
        (OLD, b"\x4c\0", " - OP_RETURN -\nnull-data\n"),
        (NEW, b"\x76" + bytes(0x76), f" - to script -\n6a76{'00' * 0x76}\n"),
        (OLD, b"\x76x", " - OP_RETURN -\nnull-data\n"),
    ],
)
def test_op_return(firmware, script, shown):
    text = story(firmware, pay=[Payment(0, b"\x6a" + script)])
    assert f"0.00000000 XTN\n{shown}\n" in text


def locks(*sequences, locktime=0, version=2):
    tx = reviewed(make()).psbt.tx
    tx.inputs = [tx.inputs[0]._replace(sequence=sequence) for sequence in sequences]
    tx.locktime, tx.version = locktime, version
    return describe_locks(tx)


def test_lock_times():
    after = "Abs Locktime: This tx can only be spent after "
    assert locks(0, locktime=499_999_999) == [after + "block height of 499999999\n"]
    assert locks(0, locktime=500_000_000) == [after + "1985-11-05 00:53:20 UTC (MTP)\n"]
    assert locks(FINAL_SEQUENCE, locktime=5) == []


def test_relative_locks():
    assert locks(5, version=1) == locks(0, BY_TIME, 1 << 31 | 5, 1 << 16) == []
    assert locks(0, 5, BY_TIME | 200) == [
        "Block height RTL: Input 1. has relative block height timelock of 5 blocks\n",
        "Time-based RTL: Input 2. has relative time-based timelock of:\n 1d 4h 26m 40s\n",
    ]
    assert locks(5, 7, BY_TIME | 225, BY_TIME | 225) == [
        "Block height RTL: 2 inputs have relative block height timelock.\n\n"
        " 0.  5 blocks\n 1.  7 blocks\n",
        "Time-based RTL: 2 inputs have relative time-based timelock of:\n 1d 8h\n",
    ]


@pytest.mark.parametrize(
    ("heights", "times", "shown"), [(8, 2, [8, 2]), (9, 2, [8, 2]), (2, 9, [2, 8]), (7, 7, [5, 5])]
)
def test_ten_relative_locks_are_shown(heights, times, shown):
    notes = locks(*range(1, heights + 1), *range(BY_TIME + 1, BY_TIME + times + 1))
    assert [note.count("\n") - 2 for note in notes] == shown
    cut = f"Showing only {shown[0]} with highest values.\n\n {heights - 1}.  {heights} blocks"
    assert notes[0].startswith(f"Block height RTL: {heights} inputs have")
    assert (cut in notes[0]) is (shown[0] < heights)
    assert ("\n\n 0.  1 blocks" in notes[0]) is (heights + times <= 10)
