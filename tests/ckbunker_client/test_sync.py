"""The blocking client."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from bunker_contract.testing.harness import serve_in_thread
from ckbunker_client import BunkerClient, SignStatus, SyncBunkerClient, Totp
from fake_bunker import ALICE_SECRET
from tests.common import MESSAGE_PATH

ALICE = Totp("alice", ALICE_SECRET)


def test_it_has_the_same_methods():
    def public(kind):
        return {name for name in vars(kind) if not name.startswith("_")}

    assert public(SyncBunkerClient) == public(BunkerClient)


def test_several_threads_share_one(bunker, sync_bunker_client):
    client = sync_bunker_client
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(client.submit_psbt, [bunker.psbt(1) for _ in range(8)]))
    assert client.submit_psbt(bunker.psbt(20_000), auth=ALICE, finalize=True).transaction
    assert client.seconds_until_totp_step(ALICE) > 0
    client.wait_for_totp_step(ALICE)
    assert client.seconds_until_totp_step(ALICE) == 0
    assert client.sign_message("hello", MESSAGE_PATH) and client.preview(bunker.psbt(1))
    assert client.status(fresh=True).hsm.approvals == 10
    assert next(client.status_updates()).hsm.approvals == 10
    client.close()
    with pytest.raises(RuntimeError, match="closed"):
        client.status()


def test_a_turn_is_its_threads(bunker, sync_bunker_client):
    client = sync_bunker_client
    with ThreadPoolExecutor(1) as pool:
        with client.turn(), client.turn():
            assert client.submit_psbt(bunker.psbt(1))
            result = pool.submit(client.submit_psbt, bunker.psbt(1), timeout=0.02).result()
            assert result.reason.endswith("an earlier call on this client")
        assert pool.submit(client.submit_psbt, bunker.psbt(1)).result()


def test_a_blocking_callback_may_use_the_client_and_does_not_outlast_the_timeout(
    bunker, sync_bunker_client
):
    client = sync_bunker_client
    bunker.reset({"policy": {"rules": [{"local_conf": True}]}})
    assert client.submit_psbt(
        bunker.psbt(1), confirm=lambda _: bunker.local_code(client.status(fresh=True).local_code)
    )
    person = Event()
    result = client.submit_psbt(bunker.psbt(1), confirm=lambda code: person.wait(), timeout=0.05)
    person.set()
    assert result.status is SignStatus.TIMEOUT


def test_ctrl_c_in_a_program_that_never_closes_it_abandons_nothing(bunker):
    script = """
import signal, sys
from ckbunker_client import Password, SyncBunkerClient
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    SyncBunkerClient(sys.argv[1]).submit_psbt(sys.argv[2], auth=Password("alice", "a password"))
except KeyboardInterrupt:
    print("interrupted", flush=True)
"""
    stall = bunker.inject("stall", at="submit")
    bunker.inject("foreign_upload")
    with serve_in_thread(bunker) as url:
        command = [sys.executable, "-c", script, url, bunker.psbt(1).hex()]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as program:
            while not stall.fired and program.poll() is None:
                time.sleep(0.005)
            program.send_signal(signal.SIGINT)
            assert program.stdout.readline() == "interrupted\n"
            time.sleep(0.05)
            stall.clear()
        assert (program.returncode, bunker.waiting_credentials, bunker.hazards) == (0, [], [])
