"""Funded coins, double spends, and broadcasts that go wrong."""

from html import unescape

import pytest
from embit.descriptor import Descriptor
from embit.networks import NETWORKS
from embit.psbt import PSBT, DerivationPath
from embit.script import address_to_scriptpubkey
from embit.transaction import Transaction, TransactionInput, TransactionOutput

from fake_bunker import FakeBunker
from tests.common import PAYEES

from .tabs import pay, with_tabs

POLICY = {"rules": [{}], "warnings_ok": True}
FAILED = "Transaction signed.<br><br>Transaction broadcast FAILED: "


def first_key(bunker):
    return Descriptor.from_string(bunker.descriptor().split("#")[0]).derive(0, branch_index=0)


def own_address(bunker):
    return first_key(bunker).address(NETWORKS["test"])


def spend(bunker, parent, sats, address):
    """A PSBT that pays from output 0 of a transaction, built by an independent library."""
    parent = Transaction.parse(parent)
    txout = TransactionOutput(sats, address_to_scriptpubkey(address))
    psbt = PSBT(Transaction(vin=[TransactionInput(parent.txid(), 0)], vout=[txout]))
    [key] = first_key(bunker).keys
    psbt.inputs[0].non_witness_utxo = parent
    origin = DerivationPath(key.origin.fingerprint, key.origin.derivation)
    psbt.inputs[0].bip32_derivations[key.get_public_key()] = origin
    return psbt.serialize()


async def broadcast(tab, psbt):
    return [unescape(reply) for reply in await tab.ask(*pay(psbt, broadcast=True))]


async def test_a_funded_coin_is_spent_once_and_so_is_what_it_becomes():
    async with with_tabs(1, policy=POLICY) as (bunker, tab):
        coin = bunker.fund(own_address(bunker), 100_000)
        for sats in 99_000, 98_000:
            first = spend(bunker, coin, sats, own_address(bunker))
            second = spend(bunker, coin, sats, PAYEES[0])
            modal, _ = await broadcast(tab, first)
            coin = bunker.broadcasts[-1]
            assert modal.endswith(f"broadcast success: {Transaction.parse(coin).txid().hex()}")
            refusal = [FAILED + "bad-txns-inputs-missingorspent", "local_download"]
            assert await broadcast(tab, second) == refusal
            assert (await broadcast(tab, first))[0] == modal
        assert len(set(bunker.broadcasts)) == 2


async def test_invented_coins_always_broadcast():
    async with with_tabs(1, policy=POLICY) as (bunker, tab):
        coin = FakeBunker().fund(own_address(bunker), 100_000)
        for payee in PAYEES[:2]:
            assert "success" in (await broadcast(tab, spend(bunker, coin, 99_000, payee)))[0]


@pytest.mark.parametrize("address", [*PAYEES, PAYEES[0].upper()])
def test_each_funding_is_a_new_transaction_that_pays_the_address(address):
    bunker = FakeBunker()
    one, other = (Transaction.parse(bunker.fund(address, 5_000)) for _ in range(2))
    [txout] = one.vout
    assert txout.script_pubkey.address(NETWORKS["test"]).lower() == address.lower()
    assert (txout.value, one.txid() == other.txid(), list(bunker.broadcasts)) == (5_000, False, [])


@pytest.mark.parametrize(
    ("address", "sats", "complaint"),
    [
        ("nonsense", 1, "not an address$"),
        ("bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu", 1, "of the fake's chain, XTN"),
        (PAYEES[0], 0, "whole number from 1"),
        (PAYEES[0], 0.5, "whole number from 1"),
        (PAYEES[0], 21 * 10**14 + 1, "whole number from 1"),
    ],
)
def test_bad_funding_says_why(address, sats, complaint):
    with pytest.raises(ValueError, match=complaint):
        FakeBunker().fund(address, sats)


@pytest.mark.parametrize(
    ("fault", "point", "start", "downloaded", "arrived"),
    [
        ("refused_broadcast", None, FAILED + "min relay fee not met", True, False),
        ("lost_broadcast", None, "('Connection aborted.', RemoteDisconnected(", False, True),
        ("lost_broadcast", "broadcast", "SOCKSHTTPConnectionPool(host=", False, False),
    ],
)
async def test_a_broadcast_fault_comes_after_the_signature(
    fault, point, start, downloaded, arrived
):
    async with with_tabs(1) as (bunker, tab):
        armed = bunker.inject(fault, at=point)
        await tab.ask(*pay(bunker.psbt(1)))
        assert armed.fired == 0
        modal, *rest = await broadcast(tab, bunker.psbt(1))
        assert modal.startswith(start)
        assert (bool(rest), bool(bunker.broadcasts)) == (downloaded, arrived)
        assert bunker.payments[-1].signed
