"""Signing a message: one frame, which needs no upload and takes no credential."""

from base64 import b64decode

import pytest

from .wire import PING, PONG, fail_modal


@pytest.mark.bunker_contract("message", only="message_signing")
def test_a_message_is_signed_on_an_allowed_path(check):
    """The answer names no request, so the pong that follows is what ties it to ours."""
    request = check().request
    [[text, path, _]] = request.wire.arguments("sign_message")

    assert request.wire.sent == [{"action": "sign_message", "args": [text, path, "segwit"]}, PING]

    answer, pong = request.wire.replies
    signature, address = answer["vue_app_cb"]["msg_signing_result"].split("\n")
    assert len(b64decode(signature)) == 65
    assert address == request.entry.result.address
    assert pong == PONG


@pytest.mark.bunker_contract("message", only="message_path_rejects")
def test_a_message_is_refused_on_any_other_path(check):
    """Otherwise the device would vouch for any of its keys."""
    request = check().request

    # The frame that carries a signature comes all the same, so its presence proves nothing.
    assert request.wire.replies == [
        {"vue_app_cb": {"msg_signing_result": "(failed)"}},
        fail_modal("Coldcard refused request based on policy."),
        PONG,
    ]
    # The bunker does not pass the reason on. It is only in the next fresh status.
    assert request.entry.last_refusal.startswith("Message signing not")
