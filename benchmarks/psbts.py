"""The device's share of a signature, and the readers of wallets."""

import json
from random import Random

from bunker_contract.config.descriptor import read_descriptor
from coldcard_model.bitcoin import curve
from coldcard_model.bitcoin.enrolment import read_wallet
from fake_bunker import FakeBunker, multisig_setup

from .timing import ANYTHING, embit_alone, medians, new_psbts, row

WALLETS = {"p2wpkh": "5.6.1", "p2tr": "6.6.0X", "vault": "5.6.1"}


async def run():
    for wallet, firmware in WALLETS.items():
        await signing(wallet, firmware)
    await curve_calls()
    for signers in 3, 15:
        await reading(signers)


async def signing(wallet, firmware):
    vault = multisig_setup(firmware=firmware)
    bunker = FakeBunker(policy=ANYTHING, firmware=firmware, multisig=[vault])

    def sign(psbt):
        return bunker.device.sign_psbt(psbt).result()

    for inputs, number in (1, 200), (60, 10):
        psbts = new_psbts(bunker, number, inputs=inputs, wallet=wallet)
        row(f"device alone, {wallet}, {inputs} input(s)", *await medians(psbts, sign, embit_alone))
    [ms] = await medians(new_psbts(bunker, 3, inputs=600, wallet=wallet), sign)
    row(f"device alone, {wallet}, 600 inputs: per input", ms / 600, target="flat")


async def curve_calls():
    """The floor: a key for each input and for the change, and on average two tries to sign."""
    random = Random(1)

    def sixty_inputs(_):
        secrets = [random.randbytes(32) for _ in range(61)]
        for secret in secrets:
            curve.public_key(secret)
        return [curve.sign_ecdsa(secret, secret, n) for secret in secrets[1:] for n in (0, 1)]

    psbts = new_psbts(FakeBunker(), 10, inputs=60)
    row("of which curve calls, p2wpkh, 60 inputs", *await medians(psbts, sixty_inputs, embit_alone))


async def reading(signers):
    device = FakeBunker().device
    file = multisig_setup(signers=signers)
    descriptor = json.loads(multisig_setup(signers=signers, firmware="6.6.0X"))["desc"]

    def enrol(_):
        return read_wallet(file, device.keys, device.chain, device.firmware)

    row(f"enrolling a set-up file of {signers} signers", *await medians(range(20), enrol))
    [ms] = await medians([descriptor] * 20, read_descriptor)
    row(f"reading a descriptor of {signers} signers", ms)
