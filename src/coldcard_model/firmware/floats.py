"""MicroPython's floats: 32 bits wide on the hardware, and 64 in the simulator.

It neither reads nor prints them with correct rounding. Its errors reach the wire: in a summary's
hours, and in the text that a policy's hash is taken over, where 41 may be `41.00000000000001`.
"""

import math
from array import array
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple


class Floats(NamedTuple):
    """The arithmetic, parser and formatter of one width."""

    narrow: Callable[[float], float]
    """Rounds to the nearest number of this width."""
    digits: int
    """How many significant digits `repr` and JSON give."""
    almost_one: float
    """From here on, the formatter takes a number for 1."""
    scales: tuple[int, ...]
    """The powers of ten by which the formatter brings a number between 1 and 10."""
    exact_power: int
    """The largest power of ten that the parser divides by. Beyond it, it multiplies."""

    def divide(self, dividend: float, divisor: float) -> float:
        """The `/` operator."""
        return self.narrow(self.narrow(dividend) / self.narrow(divisor))

    def percent(self, part: float, whole: float) -> float:
        """`part / whole * 100`."""
        return self.narrow(self.divide(part, whole) * 100)

    def parse(self, numeral: str) -> float:
        """The value of a finite JSON number with a fraction or an exponent."""
        negative, digits, exponent = Decimal(numeral).as_tuple()
        assert isinstance(exponent, int)
        value = 0.0
        for digit in digits:
            value = self.narrow(self.narrow(value * 10) + digit)
        if -self.exact_power <= exponent < 0:
            value /= self._power(-exponent)
        else:
            value *= self._power(exponent)
        return self.narrow(-value if negative else value)

    def fixed(self, number: float, places: int) -> str:
        """`%.Nf`, for a number that is not negative."""
        mantissa, exponent = self._scale(number)
        rounded = self._round(mantissa, exponent, exponent + 1 + places)
        return f"{rounded:.{places}f}"

    def significant(self, number: float, digits: int) -> str:
        """`%.Ng`, for a number from 0 to below `10 ** digits`."""
        mantissa, exponent = self._scale(number)
        rounded = self._round(mantissa, exponent, digits).normalize()
        if exponent >= -4:
            return f"{rounded:f}"
        exponent = rounded.adjusted()
        return f"{rounded.scaleb(-exponent):f}e{exponent:03d}"

    def numeral(self, number: float) -> str:
        """As it is written in JSON."""
        text = self.significant(number, self.digits)
        return f"{text}.0" if text.isdigit() else text

    def _power(self, exponent: int) -> float:
        return self.narrow(float(f"1e{exponent}"))

    def _scale(self, number: float) -> tuple[float, int]:
        """A mantissa and a decimal exponent. Each multiplication on the way adds an error."""
        mantissa = self.narrow(number)
        exponent = 0
        if mantissa >= 1:
            for scale in self.scales:
                if mantissa >= self._power(scale):
                    mantissa = self.narrow(mantissa * self._power(-scale))
                    exponent += scale
            return mantissa, exponent
        if mantissa == 0:
            return mantissa, exponent
        for scale in self.scales:
            if mantissa < self._power(-scale):
                mantissa = self.narrow(mantissa * self._power(scale))
                exponent -= scale
        if mantissa >= self.almost_one:
            return max(mantissa, 1.0), exponent
        return self.narrow(mantissa * 10), exponent - 1

    def _round(self, mantissa: float, exponent: int, count: int) -> Decimal:
        """The first `count` digits, peeled off by repeated multiplication."""
        digits = 0
        for _ in range(count):
            fraction, digit = math.modf(mantissa)
            digits = digits * 10 + int(digit)
            mantissa = self.narrow(fraction * 10)
        if count >= 0 and mantissa >= 5:
            digits += 1
        return Decimal(digits).scaleb(exponent + 1 - count)


class PrintedFloat(NamedTuple):
    """A number that `str.format` prints as MicroPython would, given a spec such as `.2f`."""

    number: float
    floats: Floats

    def __format__(self, spec: str) -> str:
        return self.floats.fixed(self.number, int(spec.strip(".f")))


def _single(number: float) -> float:
    return array("f", [number])[0]


SINGLE = Floats(
    narrow=_single,
    digits=7,
    almost_one=_single(0.9999995),
    scales=(32, 16, 8, 4, 2, 1),
    exact_power=9,
)

DOUBLE = Floats(
    narrow=float,
    digits=16,
    almost_one=0.999999999995,
    scales=(256, 128, 64, 32, 16, 8, 4, 2, 1),
    exact_power=22,
)
