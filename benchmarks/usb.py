"""fake-coldcard: its own share of a signature, and its start."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time, thread_time

from ckcc.client import ColdcardDevice
from ckcc.protocol import CCProtocolPacker as Pack

from fake_bunker import FakeColdcard
from fake_bunker.coldcard.usb_socket import serve_usb

from .timing import ANYTHING, embit_alone, medians, new_psbts, row


def sign(host, psbt):
    host.send_recv(Pack.sign_transaction(*host.upload_file(psbt)))
    return host.download_file(*host.send_recv(Pack.get_signed_txn()))


def other_threads_time():
    """The device's thread is the only other one. ckcc's cipher, in pure Python, is not counted."""
    return process_time() - thread_time()


def share_and_yardstick(host, psbts):
    """Medians of processor time, in ms."""
    shares = []
    yardsticks = []
    for psbt in psbts:
        started = other_threads_time()
        sign(host, psbt)
        shares.append(other_threads_time() - started)
        started = thread_time()
        embit_alone(psbt)
        yardsticks.append(thread_time() - started)
    return median(shares) * 1000, median(yardsticks) * 1000


def start_ms(program, *options):
    command = [Path(sys.executable).with_name(program), "serve", "--port", "0", *options]
    started = perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        if b"http://" not in server.stdout.readline():
            raise RuntimeError(f"{program} did not start")
        taken = perf_counter() - started
        server.terminate()
    return taken * 1000


async def run():
    coldcard = FakeColdcard(policy=ANYTHING)
    with TemporaryDirectory() as folder:
        path = f"{folder}/ckcc-simulator.sock"
        with serve_usb(coldcard, path), closing(ColdcardDevice(sn=path)) as host:
            for inputs, number in (1, 300), (10, 40), (100, 5):
                psbts = new_psbts(coldcard, number, inputs=inputs)
                times = share_and_yardstick(host, psbts)
                row(f"fake-coldcard's share of a signature, {inputs} input(s)", *times, "2 x")
        coldcard.raise_errors()
        starts = [
            (start_ms("fake-coldcard", "--socket", path), start_ms("fake-bunker")) for _ in range(9)
        ]
    row(
        "fake-coldcard's start, against fake-bunker's",
        *map(median, zip(*starts, strict=True)),
        "1 x",
    )
    psbts = new_psbts(coldcard, 300)
    row("a fresh FakeColdcard", *await medians(psbts, lambda _: FakeColdcard(), embit_alone))
