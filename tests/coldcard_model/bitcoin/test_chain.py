"""Addresses and keys, against embit's and the BIPs' own examples."""

from random import Random

import pytest
from embit import bech32 as reference
from embit import bip32, bip39
from embit.networks import NETWORKS

from coldcard_model.bitcoin import bech32, paths
from coldcard_model.bitcoin.chain import Form, address_of, classify, locking_script, script_of
from coldcard_model.bitcoin.keys import Keyring, Xpub
from fake_bunker import MNEMONIC

KEYS = Keyring(MNEMONIC)


@pytest.mark.parametrize(
    ("form", "path", "chain", "address"),
    [
        ("p2pkh", "m/44h/0h/0h/0/0", "BTC", "1LqBGSKuX5yYUonjxT5qGfpUsXKYYWeabA"),
        ("p2sh-p2wpkh", "m/49h/1h/0h/0/0", "XTN", "2Mww8dCYPUpKHofjgcXcBCEGmniw9CoaiD2"),
        ("p2wpkh", "m/84h/0h/0h/0/0", "BTC", "bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu"),
        (
            "p2tr",
            "m/86h/0h/0h/0/0",
            "BTC",
            "bc1p5cyxnuxmeuwuvkwfem96lqzszd02n6xdcjrs20cac6yqjjwudpxqkedrcr",
        ),
    ],
)
def test_the_test_wallets_first_addresses(form, path, chain, address):
    script = locking_script(Form(form), KEYS.pubkey(paths.parse(path)))
    assert address_of(script, chain) == address
    assert script_of(address) == script


def test_bech32_agrees_with_embit_on_sound_and_damaged_addresses():
    random = Random(173)
    for _ in range(150):
        version = random.choice([0, 0, 1, 1, 16, 17])
        program = random.randbytes(random.choice([1, 2, 20, 21, 32, 40, 41]))
        address = bech32.encode("tb", version, program)
        assert reference.encode("tb", version, program) in (address, None)
        at = random.randrange(3, len(address))
        damaged = address[:at] + random.choice("qpQb") + address[at + 1 :]
        for text in address, address.upper(), damaged:
            version, program = reference.decode("tb", text)
            assert bech32.decode(text) == (None if version is None else (version, bytes(program)))


@pytest.mark.parametrize("text", ["", "1", "tb1", "tb1é", "0OIl", "1" * 5_000, "3QJmnh"])
def test_what_is_no_address_has_no_script(text):
    assert script_of(text) is None


@pytest.mark.parametrize(
    "script",
    [
        b"\x76\xa9\x13" + bytes(20) + b"\x88\xac",
        b"\xa9\x14" + bytes(21),
        b"\x41" + bytes(33) + b"\xac",
    ],
)
def test_a_near_miss_is_an_unknown_script(script):
    assert (classify(script), address_of(script, "BTC")) == (Form.UNKNOWN, None)


@pytest.mark.parametrize("path", ["m", "m/0h", "m/84h/1h/0h/5"])
def test_extended_keys_are_embits(path):
    master = bip32.HDKey.from_seed(bip39.mnemonic_to_seed(MNEMONIC))
    expected = master.derive(path).to_public()
    text = KEYS.xpub(paths.parse(path), "XTN")
    assert text == expected.to_base58(NETWORKS["test"]["xpub"])
    assert Xpub.from_text(text).pubkey_at((1, 9)) == expected.derive([1, 9]).sec()


def test_no_repr_shows_a_secret():
    key = KEYS.key((1,))
    assert repr(key.secret) not in repr(key) + repr(vars(KEYS))
