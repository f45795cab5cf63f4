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
        ("0.0", ("0.0", "0.00"), ("0.0", "0.00")),
        ("1.0", ("1.0", "1.00"), ("1.0", "1.00")),
        ("10.0", ("10.0", "10.00"), ("10.0", "10.00")),
        ("41.0", ("41.0", "41.00"), ("41.00000000000001", "41.00")),
        ("99.5", ("99.5", "99.50"), ("99.50000000000001", "99.50")),
        ("99.995", ("99.995", "100.00"), ("99.99500000000001", "100.00")),
        ("100.0", ("100.0", "100.00"), ("100.0", "100.00")),
        ("1e2", ("100.0", "100.00"), ("100.0", "100.00")),
        ("33.333333333333336", ("33.33333", "33.33"), ("33.33333333333334", "33.33")),
        ("0.1", ("0.1", "0.10"), ("0.1", "0.10")),
        ("0.01", ("0.01", "0.01"), ("0.01", "0.01")),
        ("0.005", ("0.005", "0.01"), ("0.005", "0.01")),
        ("0.0009", ("0.0009", "0.00"), ("0.0009", "0.00")),
        ("0.0001", ("0.0001", "0.00"), ("0.0001", "0.00")),
        ("0.00009", ("9e-05", "0.00"), ("9e-05", "0.00")),
        ("1.5e-7", ("1.5e-07", "0.00"), ("1.5e-07", "0.00")),
        ("0.9999996", ("1.0", "1.00"), ("0.9999995999999999", "1.00")),
        ("0.9999999999999", ("1.0", "1.00"), ("1.0", "1.00")),
        ("0.09999999", ("0.1", "0.10"), ("0.09999998999999999", "0.10")),
        ("1e-10", ("1e-10", "0.00"), ("1e-10", "0.00")),
        ("0.123456789", ("0.1234568", "0.12"), ("0.123456789", "0.12")),
    ],
)
def test_a_number_read_and_written_again(text, single, double):
    for floats, expected in (SINGLE, single), (DOUBLE, double):
        number = floats.parse(text)
        assert (floats.numeral(number), floats.fixed(number, 2)) == expected


def test_a_negative_number_is_read():
    assert SINGLE.parse("-0.5") == DOUBLE.parse("-5e-1") == -0.5
