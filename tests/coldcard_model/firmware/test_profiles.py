"""The profiles as data."""

from string import Formatter

import pytest

from coldcard_model import (
    DEFAULT_FIRMWARE,
    FIRMWARES,
    RELEASES_BETWEEN,
    TICK_WRAP_SECONDS,
    Problem,
    RuleProblem,
    firmware_named,
)
from coldcard_model.firmware.problems import WORDING
from coldcard_model.firmware.ticks import Uptime


def test_the_releases():
    assert list(FIRMWARES) == ["4.2.0", "5.4.5", "5.6.1", "6.6.0X"]
    assert firmware_named("5.6.1") is DEFAULT_FIRMWARE
    with pytest.raises(
        ValueError, match=r"'5\.6': choose from 4\.2\.0, 5\.4\.5, 5\.6\.1, 6\.6\.0X"
    ):
        firmware_named("5.6")


def test_a_profile_is_a_value():
    hardware = DEFAULT_FIRMWARE.on_hardware()
    assert len({hardware, DEFAULT_FIRMWARE.on_hardware(), DEFAULT_FIRMWARE}) == 2
    assert repr(hardware) == "Firmware(release='5.6.1', hardware=True)"


@pytest.mark.parametrize("firmware", [*FIRMWARES.values(), *RELEASES_BETWEEN], ids=repr)
def test_every_problem_has_words(firmware):
    for kind in {type(problem) for problem in WORDING}:
        assert issubclass(kind, Problem)
        for problem in kind:
            assert list(Formatter().parse(firmware.wording[problem]))


def test_a_float_field_is_printed_as_the_device_prints_it():
    text = DEFAULT_FIRMWARE.word(RuleProblem.LOW_SELF_TRANSFER, minimum=0.125, share=2.5)
    assert text.endswith("expected: 0.13, actual: 2.50")  # Python itself would say 0.12


def test_the_simulators_uptime_just_counts():
    assert Uptime(30, DEFAULT_FIRMWARE).read(2_000_030.25) == 2_000_000.25


def test_the_hardwares_uptime_turns_negative_half_way_and_sticks_if_it_sees_the_wrap():
    half = TICK_WRAP_SECONDS / 2
    uptime = Uptime(30, DEFAULT_FIRMWARE.on_hardware())
    assert uptime.read(30) == 0
    assert uptime.read(130.125) == 100.125
    assert uptime.read(30 + half - 0.001) == 536_870.9
    assert uptime.read(30 + half) == -536_870.9
    assert uptime.read(TICK_WRAP_SECONDS + 40) == 10
    assert uptime.read(2 * TICK_WRAP_SECONDS + 29) == 2_147_484
    assert uptime.read(2 * TICK_WRAP_SECONDS + 40) == 2_147_484
