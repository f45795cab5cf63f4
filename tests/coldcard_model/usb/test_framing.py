"""Packets and the cipher: what a bad or interleaved caller gets, and that the port lives on."""

from random import Random

import pytest
from ckcc.protocol import CCFramingError, CCProtoError

from coldcard_model import FIRMWARES, NotModelled
from coldcard_model.usb.commands import COMMANDS
from tests.common import ANYTHING

from .cable import Cable, Host

LAST, ENCRYPTED = 0x80, 0x40


def packet(payload, flags=LAST):
    return bytes([flags | len(payload)]) + payload.ljust(63, b"\0")


def answer_to(packets, **setup):
    port = Cable(**setup).port
    *earlier, answer = map(port.receive, packets)
    assert not any(earlier)
    return answer.packets


@pytest.mark.parametrize("size", [0, 58, 59, 60, 122, 2056])
@pytest.mark.parametrize("encrypt", [False, True])
def test_a_message_of_any_length_comes_back(size, encrypt):
    data = Random(size).randbytes(size)
    assert Host(encrypt=encrypt).ask("ping", data) == data


@pytest.mark.parametrize(
    ("packets", "reason"),
    [
        ([b""], b"timeout"),
        ([packet(b"ping")[:63]], b"short"),
        ([packet(b"ping") + b"\0"], b"long"),
        ([packet(b"pin")], b"badsz"),
        ([packet(bytes(63), 0)] * 33, b"xlong"),
        ([packet(b"ping", LAST | ENCRYPTED)], b"no key"),
        ([packet(b"\xff\xfe\xfd\xfc")], b"decode"),
        ([packet(b"ncry\3" + bytes(58), 0), packet(bytes(9))], b"bad ncry version"),
    ],
)
def test_a_bad_packet_gets_the_devices_own_error(packets, reason):
    assert answer_to(packets) == [packet(b"fram" + reason)]


def test_the_mk3_never_ends_a_framing_error_and_is_confused_by_a_garbled_command():
    assert answer_to([packet(b"pin")], firmware="4.2.0") == [packet(b"frambadsz", 0)]
    assert answer_to([packet(b"\xff" * 4)], firmware="4.2.0") == [
        packet(b"err_Confused usb.py:000")
    ]


def test_an_empty_packet_starts_over_in_silence():
    assert answer_to([packet(b"half", 0), packet(b""), packet(b"ping!")]) == [packet(b"biny!")]


@pytest.mark.parametrize("version", [1, 2])
def test_the_master_key_vouches_for_the_session(version):
    host = Host(version=version)
    host.check_mitm()
    assert host.master_fingerprint.to_bytes(4, "little").hex() == "73c5da0a"
    with pytest.raises(RuntimeError, match="MiTM"):
        host.check_mitm(Host(mnemonic="zoo " * 11 + "wrong").master_xpub)


def test_version_2_allows_no_plain_text_no_new_session_and_no_unknown_command():
    host = Host(version=2, policy=None)
    assert host.error("encrypt_start", bytes(64)) == "Framing Error: crypto already set up"
    assert host.error(b"what") == "Unknown cmd"
    [logout] = host.cable.timers
    logout.run()
    assert not host.fake.device.powered
    [answer] = host.cable.port.receive(packet(b"ping")).packets
    assert host.decrypt_response(answer[1:17]) == b"frammust encrypt"


def test_a_point_off_the_curve_is_an_error_and_keeps_the_session():
    host = Host()
    assert host.error("encrypt_start", bytes(64)) == "secp256k1_ec_pubkey_parse"
    assert host.ask("ping", b"still") == b"still"


@pytest.mark.parametrize("command", [b"mitm", b"xpubm"])
def test_some_commands_need_encryption(command):
    assert Host().error(command, encrypt=False) == "must encrypt"


def test_a_second_caller_takes_the_link_from_the_first():
    first = Host()
    second = Host(first.cable)
    assert second.ask("block_chain") == "XTN"
    with pytest.raises(CCFramingError, match="Unknown response signature"):
        first.ask("block_chain")
    with pytest.raises(CCProtoError):  # both key streams have moved on without it
        second.ask("block_chain")


def garbage(random):
    """Packets of noise, or a known command with arguments of noise, zeros and small numbers."""
    if random.random() < 0.3:
        return [random.randbytes(random.choice([0, 1, 63, 64, 64, 64, 65]))]
    name = random.choice([*COMMANDS, b"XKEY"])
    pieces = [b"\0\0\0\0", b"\1\0\0\0", b"\7\0\0\0", b"\x08\0\0\0", b"\1", b"\2", b"m/1", b"y"]
    arguments = b"".join(
        random.choice([*pieces, random.randbytes(4), random.randbytes(32)])
        for _ in range(random.randrange(7))
    )
    message = name + arguments
    starts = range(0, len(message), 63)
    return [packet(message[at : at + 63], LAST * (at == starts[-1])) for at in starts]


@pytest.mark.parametrize("policy", [ANYTHING, None], ids=["hsm", "menu"])
@pytest.mark.parametrize("firmware", FIRMWARES)
def test_noise_gets_whole_packets_back_and_the_next_caller_is_served(firmware, policy):
    cable, random, answered = Cable(firmware=firmware, policy=policy), Random(firmware), 0
    for _ in range(2500):
        for each in garbage(random):
            if answer := cable.port.receive(each):
                answered += 1
                assert {len(each) for each in answer.packets} == {64}
                assert answer.fault is None or isinstance(answer.fault, NotModelled), each
                cable.port.work()
    assert answered > 2000
    assert Host(cable).ask("ping", b"alive") == b"alive"
