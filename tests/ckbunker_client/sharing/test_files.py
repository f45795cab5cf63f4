"""The turn in a directory: shared by name, fair, safe among users, and free after a kill."""

import asyncio
import hashlib
import os
import signal
import stat
import subprocess
import sys
import time

import pytest
from yarl import URL

from ckbunker_client import BunkerClient, BunkerError, Cause, SignStatus, Totp
from ckbunker_client.sharing.files import DirectoryTurns
from ckbunker_client.sharing.record import UNKNOWN_PSBT, Record, decode_record
from ckbunker_client.sharing.store import turn_name
from fake_bunker import ALICE_SECRET, app
from tests.common.standins import reverse_proxy

SIMULATOR = "F1F1F1F1F1F1"
NOT_PLAIN = "it is a link, or not a plain file|Too many levels of symbolic links"
ALICE = Totp("alice", ALICE_SECRET)


@pytest.fixture
async def url(bunker):
    async with app.serve(bunker) as url:
        yield url


async def acquired(directory, name="x"):
    lease = DirectoryTurns(directory).lease(name, time.time_ns())
    await asyncio.wait_for(lease.acquire(), 5)
    await lease.save()
    return lease


def test_a_serial_number_names_the_turn_and_for_a_simulator_the_address():
    def names(serial, *urls):
        return len({turn_name(serial, URL(url)) for url in urls})

    assert names("2050395F4833", "http://a.example", "https://b.example:8/hsm") == 1
    assert names(SIMULATOR, "http://LOCALHOST:80", "http://127.0.0.1/", "http://[::1]") == 1
    assert names(SIMULATOR, "http://a:1", "http://a:2", "http://b:1", "http://a:1/X") == 4
    assert turn_name("A", URL("http://a")) != turn_name("B", URL("http://a"))
    assert turn_name("../../etc/\ud800", URL("http://a")).replace("-", "").isalnum()


@pytest.mark.bunker(serial="2050395F4833")
async def test_one_device_is_one_turn_and_one_set_of_steps_under_any_url(bunker, url, tmp_path):
    options = {"turn_dir": tmp_path / "new" / "turns", "clock": bunker.clock}
    async with (
        reverse_proxy(url, []) as port,
        BunkerClient(url, **options) as one,
        BunkerClient(f"http://localhost:{port}", **options) as other,
    ):
        async with one.turn():
            assert await one.submit_psbt(bunker.psbt(20_000), auth=ALICE)
            code = bunker.code()
            result = await other.submit_psbt(bunker.psbt(1), timeout=0.05)
            assert result.reason.endswith("the turn, which another client has")
        [file] = options["turn_dir"].iterdir()
        assert b"alice" in file.read_bytes()
        assert ALICE_SECRET not in file.read_text() and f'"{code}"' not in file.read_text()
        assert await other.submit_psbt(bunker.psbt(20_000), auth=ALICE)
    assert bunker.device.hsm.refusals == 0


async def test_the_record_is_on_disk_before_a_credential_leaves(bunker, url, tmp_path):
    stall = bunker.inject("stall", at="submit")
    async with BunkerClient(url, turn_dir=tmp_path, clock=bunker.clock) as client:
        call = asyncio.create_task(client.submit_psbt(bunker.psbt(20_000), auth=ALICE))
        while not stall.fired:
            await asyncio.sleep(0.001)
        [file] = tmp_path.iterdir()
        during = decode_record(file.read_bytes())
        stall.clear()
        assert await call
    assert (during.leftovers.users, during.psbt_hash) == ({"alice"}, UNKNOWN_PSBT)
    assert during.steps["alice"].step == bunker.totp_step
    assert during.quiet_at == pytest.approx(time.time() + 1, abs=5)
    after = decode_record(file.read_bytes())
    assert (after.leftovers, after.quiet_at, after.decisions) == (None, None, 1)
    assert file.read_bytes() == after.encode()


def test_the_default_is_outside_what_private_tmp_hides(monkeypatch):
    assert str(DirectoryTurns().directory) == os.environ["CKBUNKER_TURN_DIR"]
    monkeypatch.delenv("CKBUNKER_TURN_DIR")
    for has_shm, directory in (True, "/dev/shm"), (False, "/var/tmp"):
        monkeypatch.setattr(os.path, "isdir", lambda path, has=has_shm: has and path == "/dev/shm")
        assert str(DirectoryTurns().directory) == directory


async def test_whoever_came_first_is_served_first_however_eager_the_holder(tmp_path):
    order = []

    async def work(number):
        for _ in range(2):
            lease = await acquired(tmp_path)
            order.append(number)
            await asyncio.sleep(0.002)
            await lease.release()

    await asyncio.gather(*map(work, range(3)))
    assert order == [0, 1, 2] * 2
    assert [path.name for path in tmp_path.iterdir()] == ["ckbunker-x.turn"]


async def test_a_waiter_that_died_is_passed_over_and_other_devices_queues_do_not_count(tmp_path):
    (tmp_path / "ckbunker-a.0.wait").touch()
    for name, age in ("0", 1.1), ("00", -100):
        (place := tmp_path / f"ckbunker-x.{name}-.wait").touch()
        os.utime(place, (time.time() - age,) * 2)
    lease = DirectoryTurns(tmp_path).lease("x", time.time_ns())
    await asyncio.wait_for(lease.acquire(), 0.5)
    for _ in range(2):
        await lease.release()


@pytest.mark.looptime
async def test_a_place_lasts_for_less_than_one_second(tmp_path, monkeypatch):
    (place := tmp_path / "ckbunker-x.0-.wait").touch()
    os.utime(place, (1000, 1000))
    monkeypatch.setattr(time, "time", lambda: 1000.999)
    with pytest.raises(TimeoutError):
        await acquired(tmp_path)
    monkeypatch.setattr(time, "time", lambda: 1001)
    await (await acquired(tmp_path)).release()


@pytest.mark.looptime
async def test_a_file_that_is_closed_to_us_is_waited_for_until_it_is_one_second_old(
    tmp_path, monkeypatch
):
    (file := tmp_path / "ckbunker-x.turn").touch()
    os.utime(file, (1000, 1000))
    real_open = os.open

    def another_users_open(path, *rest, **options):
        if path == file:
            raise PermissionError(13, "Permission denied")
        return real_open(path, *rest, **options)

    monkeypatch.setattr(os, "open", another_users_open)
    monkeypatch.setattr(time, "time", lambda: 1000.999)
    with pytest.raises(TimeoutError):
        await acquired(tmp_path)
    monkeypatch.setattr(time, "time", lambda: 1001)
    with pytest.raises(BunkerError, match=r"x\.turn: Permission denied"):
        await acquired(tmp_path)


async def test_a_killed_holder_frees_the_turn_and_its_record_stays(tmp_path):
    path = tmp_path / "ckbunker-x.turn"
    path.write_bytes(Record(decisions=7).encode() + b"the end of a longer one\n")
    script = "import fcntl, sys; fcntl.flock(f := open(sys.argv[1]), 2); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-S", "-c", script, path], **pipes) as holder:
        holder.stdout.readline()
        waiting = asyncio.create_task(acquired(tmp_path))
        await asyncio.sleep(0.03)
        assert not waiting.done()
        holder.kill()
    lease = await waiting
    assert lease.record.decisions == 7
    await lease.release()


@pytest.mark.filterwarnings("ignore:.*fork")
async def test_a_forked_child_does_not_keep_its_parents_turn(tmp_path):
    lease = await acquired(tmp_path)
    if (child := os.fork()) == 0:
        time.sleep(10)
        os._exit(0)
    try:
        await lease.release()
        await (await acquired(tmp_path)).release()
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


@pytest.mark.parametrize("content", [b"\xff\0", b"{", b'{"steps": 3}', b"[" * 100_000])
def test_a_damaged_record_vouches_for_nothing(content):
    assert decode_record(content) == Record(psbt_hash=UNKNOWN_PSBT)
    assert decode_record(b"") == Record()


async def test_every_user_may_use_the_files_whatever_the_umask(tmp_path):
    umask = os.umask(0o077)
    try:
        await (await acquired(tmp_path / "turns")).release()
    finally:
        os.umask(umask)
    paths = [tmp_path / "turns", tmp_path / "turns" / "ckbunker-x.turn"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o1777, 0o666]


async def test_an_existing_file_is_opened_as_protected_regular_demands(tmp_path, monkeypatch):
    await (await acquired(tmp_path)).release()
    real_open = os.open
    failures = [PermissionError(13, "made this instant, with the maker's umask")]

    def strict_open(path, flags, *rest):
        assert not flags & os.O_CREAT or str(path).endswith(".wait")
        if failures:
            raise failures.pop()
        return real_open(path, flags, *rest)

    monkeypatch.setattr(os, "open", strict_open)
    await (await acquired(tmp_path)).release()
    os.utime(tmp_path / "ckbunker-x.turn", (0, 0))
    failures.append(PermissionError(13, "Permission denied"))
    with pytest.raises(BunkerError, match=r"no_turn: .*x.turn: Permission denied; turn_dir= "):
        await acquired(tmp_path)


@pytest.mark.parametrize("plant", [os.symlink, os.link, lambda victim, path: os.mkfifo(path)])
async def test_nothing_is_written_through_a_planted_link(tmp_path, plant):
    victim = tmp_path / "victim"
    victim.write_text("precious")
    victim.chmod(0o600)
    plant(victim, tmp_path / "ckbunker-x.turn")
    with pytest.raises(BunkerError, match=rf"cannot keep the turn in .*: ({NOT_PLAIN}); turn_dir"):
        await acquired(tmp_path)
    assert (victim.read_text(), stat.S_IMODE(victim.stat().st_mode)) == ("precious", 0o600)


async def test_a_directory_that_cannot_be_used_stops_the_payment(bunker, url, tmp_path):
    (tmp_path / "file").touch()
    async with BunkerClient(url, turn_dir=tmp_path / "file") as client:
        result = await client.submit_psbt(bunker.psbt(1))
        assert (await client.status()).connected
    assert (result.status, result.cause) == (SignStatus.FAILED, Cause.NO_TURN)
    assert bunker.payments == []


@pytest.mark.parametrize("replaced", [False, True])
async def test_a_holder_whose_file_is_removed_sends_nothing_more(bunker, url, tmp_path, replaced):
    async with BunkerClient(url, turn_dir=tmp_path, clock=bunker.clock) as client:
        async with client.turn():
            [file] = tmp_path.iterdir()
            file.unlink()
            if replaced:
                file.touch()
            result = await client.submit_psbt(bunker.psbt(1))
            assert (result.cause, result.may_have_signed) == (Cause.NO_TURN, False)
            with pytest.raises(BunkerError, match="the turn was lost"):
                await client.status(fresh=True)
        assert bunker.payments == []
        assert await client.submit_psbt(bunker.psbt(1))


async def test_old_litter_is_swept_but_no_real_devices_record(tmp_path):
    fake = f"ckbunker-{turn_name(SIMULATOR, URL('http://a'))}.turn"
    real = f"ckbunker-{turn_name('2050395F4833', URL('http://a'))}.turn"
    for name in fake, real, "ckbunker-x.1.wait", "another.wait":
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (time.time() - 3601,) * 2)
    (tmp_path / "ckbunker-simulated-new.turn").touch()
    turns = DirectoryTurns(tmp_path)
    turns.lease("x", 0)
    assert {path.name for path in tmp_path.iterdir()} == {
        real,
        "another.wait",
        "ckbunker-simulated-new.turn",
    }
    os.utime(tmp_path / "ckbunker-simulated-new.turn", (0, 0))
    DirectoryTurns(tmp_path).lease("x", 0)  # only once for each process
    assert (tmp_path / "ckbunker-simulated-new.turn").exists()


@pytest.mark.parametrize(("ahead", "seconds"), [(1, 0.02), (3, 0.04), (100, 0.25)])
async def test_the_back_of_the_queue_looks_less_often_but_keeps_its_place(
    tmp_path, monkeypatch, ahead, seconds
):
    async def sleep(seconds):
        raise RuntimeError(seconds)

    for number in range(ahead):
        (tmp_path / f"ckbunker-x.0{number:020d}.wait").touch()
    monkeypatch.setattr(asyncio, "sleep", sleep)
    with pytest.raises(RuntimeError) as caught:
        await acquired(tmp_path)
    assert caught.value.args == (seconds,)


def test_the_names_are_fixed_so_that_different_releases_take_turns():
    def digest(text):
        return hashlib.sha256(text).hexdigest()[:24]

    turn_name.cache_clear()
    url = URL("http://127.0.0.1:9823/hsm/")
    assert turn_name("2050395F4833", url) == "device-" + digest(b"2050395F4833")
    assert turn_name(SIMULATOR, url) == "simulated-" + digest(b"localhost:9823/hsm")
