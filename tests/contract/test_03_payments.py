"""Signing a payment: upload it, offer any credentials, and submit it by its hash.

All connections share the PSBT slot and the credential slots. So those frames go in one write,
which the bunker handles with nobody else's in between.
"""

from base64 import b64decode
from hashlib import sha256

import pytest

from .wire import PING, PONG, refusal, success_modal, uploaded_psbt


@pytest.mark.bunker_contract("auto")
def test_a_small_payment_is_signed_unattended(check):
    wire = check().request.wire
    psbt = uploaded_psbt(wire)
    digest = sha256(psbt).hexdigest()

    assert wire.actions == ["upload_psbt", "submit_psbt"]
    assert wire.arguments("upload_psbt")[0][:2] == [len(psbt), digest]
    # After the hash: broadcast, finalize, download. Nothing here is ever broadcast.
    assert wire.arguments("submit_psbt") == [[digest, False, False, True]]
    assert wire.sent[-1] == PING

    # The modal comes first and holds no signature, so a client must read on to the pong.
    modal, download, pong = wire.replies
    assert modal == success_modal("Transaction signed.")
    assert download["local_download"]["is_b64"]
    assert len(b64decode(download["local_download"]["data"])) > len(psbt)
    assert pong == PONG


@pytest.mark.bunker_contract("without_users")
def test_a_larger_one_is_refused_for_want_of_the_user(check):
    """Rules are tried in order, and the refusal gives the first objection of each.

    So "rule #1" is in every refusal, even with the rule that asks for a user gone. Only the
    reason beside the rule's own number says anything.
    """
    request = check().request
    reasons = request.entry.result.rule_reasons

    assert list(reasons) == list(range(1, len(reasons) + 1))
    assert any(reason.startswith("need ") for reason in reasons.values())
    listed = ", ".join(f"rule #{number}: {reason}" for number, reason in reasons.items())
    assert request.wire.replies == [refusal(f"Rejected: {listed}"), PONG]


@pytest.mark.bunker_contract("with_users")
def test_it_is_signed_with_the_user(check):
    request = check().request
    users = request.entry.probe.users

    # A credential sent with a PSBT that the device cannot use would wait there for the next
    # one. A preview finds that out first, and answers only if there is something wrong.
    assert request.preview.actions == ["upload_psbt", "preview_psbt"]
    assert uploaded_psbt(request.preview) == uploaded_psbt(request.wire)
    assert request.preview.replies == [PONG]

    # Each user takes a slot: first the name, then the TOTP step and the code or password.
    offers = ["auth_set_name", "auth_offer_guess"] * len(users)
    assert request.wire.actions == ["upload_psbt", *offers, "submit_psbt"]
    assert {name for _, name in request.wire.arguments("auth_set_name")} == set(users)

    # Nothing acknowledges a credential: the answer is that of an unattended payment.
    assert request.wire.replies[0] == success_modal("Transaction signed.")
    assert not request.entry.after.pending_auth
