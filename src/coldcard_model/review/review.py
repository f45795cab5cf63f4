"""The checks that a PSBT passes before any policy sees it. Their order decides which error is shown."""

from collections.abc import Sequence

from ..bitcoin import psbt as container
from ..bitcoin.chain import Chain
from ..bitcoin.multisig import Wallet, is_multisig, quorum
from ..bitcoin.transaction import ANYONECANPAY, FINAL_SEQUENCE, SIGHASH_ALL, TxOut
from ..errors import DeviceError, NotModelled, require
from .findings import Review, read_origin
from .history import AmountHistory
from .inputs import read_inputs, resolve_inputs
from .outputs import review_outputs

_TESTNET_XPUB_STARTS = (b"\x04\x35", b"\x04\x4a", b"\x04\x5f", b"\x02\x42", b"\x02\x57")


def review(
    raw: bytes,
    fingerprint: bytes,
    chain: Chain,
    wallets: Sequence[Wallet],
    history: AmountHistory | None = None,
) -> Review:
    """Raises DeviceError. It needs no private key, so it also serves to judge a PSBT offline."""
    psbt = container.parse(raw)
    tx, found = psbt.tx, Review(psbt, fingerprint, chain)
    if tx.outputs == [TxOut(0, b"\x6a")]:
        require(
            psbt.globals.get(container.BIP322_MESSAGE),
            "a lone empty OP_RETURN needs a BIP-322 message",
        )
        raise NotModelled("BIP-322 messages and proofs of reserves")
    require(tx.version != 0, "transaction version 0")
    read_inputs(found)
    if tx.locktime and all(txin.sequence == FINAL_SEQUENCE for txin in tx.inputs):
        found.warn("Bad Locktime", "Locktime has no effect! None of the nSequences decremented.")
    found.wallet = _wallet_by_xpubs(found, wallets)
    require(tx.outputs, "there are no outputs")
    resolve_inputs(found, wallets, history or AmountHistory())
    review_outputs(found)
    _review_sighashes(found)
    return found


def _wallet_by_xpubs(found: Review, wallets: Sequence[Wallet]) -> Wallet | None:
    xpubs = {
        xpub: read_origin(value)
        for xpub, value in container.entries(found.psbt.globals, container.XPUB).items()
    }
    if not xpubs:
        return None
    if all(origin.fingerprint != found.fingerprint for origin in xpubs.values()):
        raise DeviceError("My XFP not involved")
    candidates = [wallet for wallet in wallets if wallet.covers(xpubs.values())]
    if len(candidates) != 1:
        scripts = [
            each.fields.get(container.IN_WITNESS) or each.fields.get(container.IN_REDEEM, b"")
            for each in found.inputs
            if each.origins
        ]
        quorums = [
            quorum(script)
            for script in scripts
            if is_multisig(script) and quorum(script)[1] == len(xpubs)
        ]
        if not quorums:
            return None
        candidates = [wallet for wallet in candidates if wallet.threshold == quorums[0][0]]
    if not candidates and wallets:
        raise DeviceError("XPUBs in PSBT do not match any existing wallet")
    for xpub, origin in xpubs.items():
        require(len(xpub) == 78 and xpub[4] == len(origin.path), "an xpub does not fit its path")
        testnet = found.chain != "BTC"
        require(xpub.startswith(_TESTNET_XPUB_STARTS) == testnet, "an xpub is of another chain")
        if candidates:
            path, enrolled = candidates[0].cosigners[origin.fingerprint]
            require(
                path == origin.path and (enrolled or xpub)[4:] == xpub[4:],
                "an xpub is not the enrolled one",
            )
    if not candidates:
        raise EnrolmentNeeded
    return candidates[0]


class EnrolmentNeeded(DeviceError):
    """The PSBT describes a multisig wallet that a person could enrol."""

    def __init__(self) -> None:
        super().__init__("MS enroll not allowed in HSM mode")


def _review_sighashes(found: Review) -> None:
    flags = [
        container.number(each.fields, container.SIGHASH, SIGHASH_ALL)
        for each in found.inputs
        if each.ours
    ]
    for flag in flags:
        if flag & ~ANYONECANPAY not in (1, 2, 3):
            raise DeviceError(f"Unsupported sighash flag 0x{flag:x}")
    if set(flags) == {SIGHASH_ALL}:
        return
    kinds = {flag & ~ANYONECANPAY for flag in flags}
    if found.consolidation:
        raise DeviceError("Only sighash ALL is allowed for pure consolidation transactions.")
    if 2 in kinds:
        raise DeviceError("Sighash NONE is not allowed as funds could be going anywhere.")
    if 3 in kinds:
        raise DeviceError("Sighash SINGLE is not allowed as some outputs could be changed.")
    found.warn("Caution", "Some inputs have unusual SIGHASH values not used in typical cases.")
