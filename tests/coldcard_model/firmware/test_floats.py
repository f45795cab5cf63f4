"""The expected values are those of MicroPython's own formatter and parser, at each width."""

import pytest

from coldcard_model.firmware.floats import DOUBLE, SINGLE


def test_how_many_periods_and_percentages_differ_by_width():
    def hours(floats, minutes):
        return floats.significant(floats.divide(minutes, 60), 3)

    assert sum(hours(SINGLE, each) != hours(DOUBLE, each) for each in range(60, 4321)) == 241
    assert sum(SINGLE.numeral(each) != DOUBLE.numeral(each) for each in range(1, 101)) == 28


@pytest.mark.parametrize(
    ("text", "single", "double"),
    [
        # ROWS
    ],
)
def test_a_number_read_and_written_again(text, single, double):
    for floats, expected in (SINGLE, single), (DOUBLE, double):
        number = floats.parse(text)
        assert (floats.numeral(number), floats.fixed(number, 2)) == expected


def test_a_negative_number_is_read():
    assert SINGLE.parse("-0.5") == DOUBLE.parse("-5e-1") == -0.5
