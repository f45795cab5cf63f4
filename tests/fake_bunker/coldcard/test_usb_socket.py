"""The USB protocol on a real socket, with Coinkite's client in front of it."""

import socket
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event

import pytest
from ckcc.client import ColdcardDevice
from ckcc.protocol import CCProtocolPacker as Pack

from fake_bunker.coldcard import FakeColdcard, delays, usb_socket
from fake_bunker.coldcard.usb_socket import SocketError, serve_usb


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory() as folder:  # tmp_path can be too long for a socket
        yield Path(folder, "ckcc-simulator.sock")


@contextmanager
def served(path, latency=False, **setup):
    fake = FakeColdcard(**setup)
    with serve_usb(fake, path, latency=latency):
        yield fake
    fake.raise_errors()


def connected(path):
    return closing(ColdcardDevice(sn=str(path)))


def sign(host, psbt):
    host.send_recv(Pack.sign_transaction(*host.upload_file(psbt)))
    while (result := host.send_recv(Pack.get_signed_txn())) is None:
        pass
    return host.download_file(*result)


def test_a_payment_is_signed_and_the_socket_is_removed_at_the_end(path):
    with served(path) as fake, connected(path) as host:
        host.check_mitm()
        psbt = fake.psbt(9_000)
        assert sign(host, psbt) == FakeColdcard().device.sign_psbt(psbt).result()
    assert not path.exists()


def test_latency_is_the_measured_delays(path, monkeypatch):
    waits = []
    monkeypatch.setattr(delays, "HSM_LOOP", 0.001)
    with served(path, latency=True) as fake, connected(path) as host:
        monkeypatch.setattr(Event, "wait", lambda self, seconds=None: waits.append(seconds))
        psbt = fake.psbt(9_000)
        sign(host, psbt)
        monkeypatch.undo()
    assert sum(waits[:2]) == pytest.approx(delays.upload(len(psbt))) == pytest.approx(0.022)
    assert (waits[2], waits[-1]) == (0.0055, 0.009)
    assert {delays.work(len(psbt)), delays.SIGNATURE} <= set(waits)


def test_unplugging_kills_the_socket_but_leaves_its_file(path):
    with served(path) as fake, connected(path) as host:
        fake.unplug()
        assert path.is_socket()
        with pytest.raises(ConnectionRefusedError):
            host.send_recv(Pack.ping(b""))
        fake.plug()
        with connected(path) as host:
            assert host.send_recv(Pack.block_chain()) == "XTN"


@pytest.mark.parametrize("restart", [FakeColdcard.reboot, FakeColdcard.reset])
def test_a_restart_ends_even_a_final_session(path, restart):
    with served(path) as fake, closing(ColdcardDevice(sn=str(path), ncry_ver=2)) as old:
        restart(fake)
        with pytest.raises(ConnectionRefusedError):
            old.send_recv(Pack.ping(b""))
        with connected(path) as new:
            assert new.send_recv(Pack.ping(b"hi")) == b"hi"


def test_a_device_that_has_shut_down_answers_nothing(path):
    with served(path) as fake, connected(path) as host:
        fake.device.hsm.refusals = 100
        closed = Event()
        fake.watchers.append(closed.set)
        with pytest.raises((AssertionError, ConnectionError)):
            host.send_recv(Pack.sign_message(b"hello"), timeout=5)
        assert closed.wait(5)
        with pytest.raises(RuntimeError, match="Cannot connect"):
            ColdcardDevice(sn=str(path))


def test_callers_without_a_name_or_long_gone_do_not_stop_it(path):
    ping = b"\x84ping".ljust(64, b"\0")
    with served(path):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as nameless:
            nameless.sendto(ping, str(path))
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as hasty:
            hasty.bind(str(path.with_name("hasty")))
            hasty.sendto(ping, str(path))
        with connected(path) as host:
            assert host.send_recv(Pack.ping(b"alive")) == b"alive"


def test_a_caller_that_never_reads_holds_it_up_only_once(path, monkeypatch):
    monkeypatch.setattr(usb_socket, "_SEND_TRIES", 2)
    with served(path):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as deaf:
            deaf.bind(str(path.with_name("deaf")))
            deaf.settimeout(5)
            deaf.connect(str(path))
            for _ in range(2000):
                deaf.send(b"short")
        with connected(path) as host:
            assert host.send_recv(Pack.ping(b"alive"), timeout=1000) == b"alive"


def test_a_stale_socket_is_replaced_and_a_live_one_is_left_alone(path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as stale:
        stale.bind(str(path))
    with served(path):
        with pytest.raises(SocketError, match="another program is using it"), served(path):
            pass
        with connected(path) as host:
            assert host.send_recv(Pack.ping(b"first")) == b"first"


@pytest.mark.parametrize(
    ("name", "reason"),
    [("notes", "it is not a socket"), ("no/where", "No such file"), ("x" * 120, "too long")],
)
def test_a_bad_path_says_why_and_loses_nothing(path, name, reason):
    path.with_name("notes").write_text("keep")
    with pytest.raises(SocketError, match=reason), served(path.parent / name):
        pass
    assert path.with_name("notes").read_text() == "keep"
