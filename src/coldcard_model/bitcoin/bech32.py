"""Segwit addresses (BIP-173 and BIP-350), by table: embit takes longer over one than to sign."""

from functools import reduce
from operator import xor

_ALPHABET = b"qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_NOT_A_DIGIT = 0xFF
_LETTERS = bytes.maketrans(bytes(range(32)), _ALPHABET)
_DIGITS = bytes(_ALPHABET.find(byte) & _NOT_A_DIGIT for byte in range(256))

_GENERATOR = (0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)
_FEEDBACK = [
    reduce(xor, (term for bit, term in enumerate(_GENERATOR) if top >> bit & 1), 0)
    for top in range(32)
]
_CHECK_DIGITS = 6


def encode(prefix: str, version: int, program: bytes) -> str:
    """The address of a witness program."""
    bits = 8 * len(program)
    padding = -bits % 5
    digits = bytes([version]) + _digits(int.from_bytes(program) << padding, bits + padding)
    checksum = _remainder(prefix, digits + bytes(_CHECK_DIGITS)) ^ _constant(version)
    digits += _digits(checksum, 5 * _CHECK_DIGITS)
    return f"{prefix}1{digits.translate(_LETTERS).decode()}"


def decode(address: str) -> tuple[int, bytes] | None:
    """The witness version and program of an address of any chain, or None if it is not one."""
    if len(address) > 90 or not address.isascii() or not (address.islower() or address.isupper()):
        return None
    prefix, _, letters = address.lower().rpartition("1")
    digits = letters.encode().translate(_DIGITS)
    if not prefix or len(digits) <= _CHECK_DIGITS or _NOT_A_DIGIT in digits:
        return None
    version = digits[0]
    if version > 16 or _remainder(prefix, digits) != _constant(version):
        return None
    number = 0
    for digit in digits[1:-_CHECK_DIGITS]:
        number = number << 5 | digit
    size, padding = divmod(5 * (len(digits) - 1 - _CHECK_DIGITS), 8)
    sizes = range(2, 41) if version else (20, 32)
    if padding > 4 or number % (1 << padding) or size not in sizes:
        return None
    return version, (number >> padding).to_bytes(size)


def _digits(number: int, bits: int) -> bytes:
    return bytes([number >> shift & 31 for shift in range(bits - 5, -1, -5)])


def _constant(version: int) -> int:
    return 0x2BC830A3 if version else 1


def _remainder(prefix: str, digits: bytes) -> int:
    letters = prefix.encode()
    high = [letter >> 5 for letter in letters]
    low = [letter & 31 for letter in letters]
    remainder = 1
    for digit in (*high, 0, *low, *digits):
        remainder = (remainder & 0x1FFFFFF) << 5 ^ digit ^ _FEEDBACK[remainder >> 25]
    return remainder
