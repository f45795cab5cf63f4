"""The fake Coldcard on its own: its settings, and the person at the keypad."""

import pytest

from coldcard_model import FIRMWARES, TICK_WRAP_SECONDS
from fake_bunker import FakeColdcard, SetupError, multisig_setup

KEYPAD = {"rules": [{"local_conf": True}]}


def signs(fake):
    return fake.device.sign_psbt(fake.psbt(1)).signed


@pytest.mark.parametrize("firmware", FIRMWARES)
def test_each_firmware_enrols_a_wallet_and_signs_for_it(firmware):
    policy = {"rules": [{"wallet": "vault"}]}
    fake = FakeColdcard(
        firmware=firmware, policy=policy, multisig=[multisig_setup(firmware=firmware)]
    )
    prompt = fake.device.sign_psbt(fake.psbt(7, wallet="vault"))
    assert (prompt.signed, prompt.sats, prompt.rule) == (True, 7, 1)


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ({"firmware": "5"}, "choose from 4.2.0, 5.4.5, 5.6.1, 6.6.0X"),
        ({"multisig": [multisig_setup(), multisig_setup()]}, "multisig wallet 2: "),
        ({"multisig": [multisig_setup() + "#" * 4000]}, "at most 4,000 bytes"),
        ({"multisig": [multisig_setup()], "mnemonic": "zoo " * 11 + "wrong"}, "no key has this"),
    ],
)
def test_a_reset_that_fails_says_why_and_changes_nothing(setup, words):
    fake = FakeColdcard()
    device = fake.device
    with pytest.raises(SetupError, match=words):
        fake.reset(setup)
    assert fake.device is device


@pytest.mark.parametrize(("hardware", "renews"), [(False, True), (True, False)])
def test_the_ticks_wrap_on_hardware_counted_from_the_last_boot(hardware, renews):
    fake = FakeColdcard(hardware=hardware, policy={"period": 10, "rules": [{"per_period": 1}]})
    fake.advance(TICK_WRAP_SECONDS / 2)
    fake.reboot()
    fake.advance(TICK_WRAP_SECONDS - 60)
    assert signs(fake)
    fake.advance(3600)
    assert signs(fake) == renews


def test_the_right_code_confirms_one_payment():
    fake = FakeColdcard(policy=KEYPAD)
    fake.local_code()
    fake.device.preview(fake.psbt(1))
    assert [signs(fake), signs(fake)] == [True, False]


@pytest.mark.parametrize("undo", [FakeColdcard.reboot, lambda fake: fake.local_code("000000")])
def test_a_reboot_or_another_code_takes_the_right_one_back(undo):
    fake = FakeColdcard(policy=KEYPAD)
    fake.local_code()
    undo(fake)
    assert not signs(fake)
