"""The client's checks before and after a signature, and `bunker-conformance`."""

from base64 import b64encode

from ckbunker_client import BunkerError, verify
from fake_bunker import FakeBunker

from .timing import ANYTHING, command, embit_alone, medians, new_psbts, row


async def run():
    bunker = FakeBunker(policy=ANYTHING, firmware="6.6.0X")
    for wallet in ("p2wpkh", "p2tr", "p2pkh"):
        for inputs, repeats in ((1, 100), (60, 5), (600, 1)):
            psbts = new_psbts(bunker, repeats, inputs=inputs, wallet=wallet)
            check = _checker(bunker, psbts)
            if inputs > 60:  # embit takes quadratic time
                row(f"read and verify, {inputs} {wallet} inputs", *await medians(psbts, check))
            else:
                times = await medians(psbts, check, embit_alone)
                row(f"read and verify, {inputs} {wallet} inputs", *times)

    big = new_psbts(bunker, 3, inputs=700)
    row("what would make 700 inputs fit", *await medians(big, _advice))
    [whole] = await medians([None], command("bunker-conformance"))
    row("bunker-conformance on our client", whole, target="20 s")


def _checker(bunker, psbts):
    answers = {raw: b64encode(bunker.device.sign_psbt(raw).result()).decode() for raw in psbts}
    fingerprint = bytes.fromhex(bunker.device.fingerprint)

    def check(raw):
        psbt = verify.read_psbt(raw)
        verify.require_verifiable(psbt, fingerprint, finalize=False)
        verify.expected_txid(psbt)
        return verify.signed_psbt(psbt, answers[raw], fingerprint)

    return check


def _advice(raw):
    try:
        verify.require_fit(raw)
    except BunkerError as error:
        return error.detail
