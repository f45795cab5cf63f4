"""From a reviewed PSBT to the `Spend` that a policy judges."""

from ..bitcoin import messages
from ..bitcoin.psbt_fields import ATTESTATION
from ..policy.spend import Coin, Payout, Spend
from ..review.findings import Input, Output, Review


def spend_of(review: Review, *, with_payees: bool = True) -> Spend:
    """What the rules read of a PSBT.

    Only a whitelist looks at addresses and attestations, which cost as much as a signature.
    Without `with_payees` they are left out.
    """
    return Spend(
        inputs=[_coin(review, each) for each in review.inputs],
        outputs=[_payout(review, each, with_payees) for each in review.outputs],
        wallet=review.wallet.name if review.wallet else None,
        warnings=len(review.warnings),
    )


def _coin(review: Review, txin: Input) -> Coin:
    # A firmware that signs for one wallet at a time forgets its keys in the inputs of any other.
    forgotten = review.firmware.psbt.matches_by_descriptor and txin.passed_over
    return Coin(txin.spent.sats if txin.spent else None, txin.ours and not forgotten)


def _payout(review: Review, output: Output, with_payee: bool) -> Payout:
    txout = output.txout
    if output.change or not with_payee:
        return Payout(txout.sats, change=output.change, ours=output.ours)
    address = review.address_of(txout.script) or txout.script.hex()
    attester = None
    if attestation := output.fields.get(ATTESTATION):
        attester = messages.signer(attestation, txout.encode(), review.chain)
    return Payout(txout.sats, address, ours=output.ours, attester=attester)
