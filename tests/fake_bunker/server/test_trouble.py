"""The state says what is wrong at once, and what it advises works."""

from fake_bunker import FakeBunker


def trouble(bunker):
    return {each["id"]: f"{each['what']} {each['recovery']}" for each in bunker.state()["trouble"]}


def test_an_unplug_shows_before_the_bunker_notices():
    bunker = FakeBunker()
    bunker.unplug()
    assert "has not noticed yet" in trouble(bunker)["unplugged"]
    bunker.advance(3)
    bunker.plug()
    assert "again in 12 s" in trouble(bunker)["device_dropped"]
    bunker.advance(12)
    assert trouble(bunker) == {}


def test_without_a_poll_only_a_restart_finds_the_device():
    bunker = FakeBunker(poll_seconds=None)
    bunker.unplug()
    bunker.plug()
    assert "restart the bunker" in trouble(bunker)["device_dropped"]
    bunker.restart_bunker()
    assert trouble(bunker) == {}


def test_the_hundredth_refusal():
    bunker = FakeBunker()
    bunker.device.hsm.refusals = 100
    bunker.device.settle()
    assert "after 100 refusals. Reboot it" in trouble(bunker)["shut_down"]
    bunker.reboot()
    assert trouble(bunker) == {}


def test_a_used_up_locker():
    bunker = FakeBunker()
    for _ in range(13):
        bunker.reconnect()
    assert "Reboot the Coldcard, and then restart" in trouble(bunker)["exited"]
    bunker.reboot()
    bunker.restart_bunker()
    assert trouble(bunker) == {}
