"""The WebSocket: frames are handled one at a time, in order, and an error is a modal."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import WSMsgType, web
from markupsafe import escape

from coldcard_model.errors import NotModelled

from . import quirks, setup_actions, signing_actions
from .errors import Complaint, MarkedUp
from .faults import Point
from .peer import Peer
from .policy_form import attribute
from .process import Process


async def _connected(peer: Peer, args: Any) -> None:
    """A page's greeting, which the server only logs."""


ACTIONS: dict[str, Callable[[Peer, Any], Awaitable[None]]] = {
    action.__name__: action
    for action in (
        _connected,
        signing_actions.upload_psbt,
        signing_actions.clear_psbt,
        signing_actions.preview_psbt,
        signing_actions.auth_set_name,
        signing_actions.auth_offer_guess,
        signing_actions.submit_psbt,
        signing_actions.sign_message,
        setup_actions.create_user,
        setup_actions.delete_user,
        setup_actions.start_hsm_btn,
        setup_actions.submit_policy,
        setup_actions.download_policy,
        setup_actions.import_policy,
        setup_actions.pick_master_pw,
        setup_actions.pick_onion_addr,
        setup_actions.new_bunker_config,
        setup_actions.leave_setup_mode,
        setup_actions.logout_everyone,
        setup_actions.shutdown_bunker,
    )
}
_POINTS = {
    "upload_psbt": Point.UPLOAD,
    "preview_psbt": Point.PREVIEW,
    "submit_psbt": Point.SUBMIT,
    "sign_message": Point.SUBMIT,
}


async def serve_socket(
    process: Process, request: web.Request, socket: web.WebSocketResponse
) -> None:
    assert request.transport
    peer = Peer(process, socket, request.transport)
    process.peers.add(peer)
    pushes = asyncio.create_task(peer.keep_pushing())
    deaf = False
    try:
        async for message in socket:
            if deaf:
                continue
            if message.type is not WSMsgType.TEXT or peer.dropped:
                break
            deaf = not await _handle(peer, message.data)
    finally:
        process.peers.discard(peer)
        pushes.cancel()
        await asyncio.wait([pushes])


async def _handle(peer: Peer, text: str) -> bool:
    """False for junk, after which the socket is never read again."""
    host = peer.host
    try:
        frame: Any = json.loads(text) if len(text) < quirks.FRAME_LIMIT else None
        is_ping = "_ping" in frame
    except (ValueError, TypeError, RecursionError):
        host.journal.note(
            "in", f"junk ({len(text)} characters): the socket is now deaf", peer.number
        )
        return False
    if is_ping:
        await peer.send(_pong=1)
        return True
    host.journal.received(peer.number, frame)
    peer.link.catch_up()
    try:
        name = attribute(frame, "action")
        if not isinstance(name, str) or name not in ACTIONS:
            raise Complaint(str(name) or "NotImplementedError")
        if name in _POINTS:
            await peer.reach(_POINTS[name])
        if not peer.dropped:
            await ACTIONS[name](peer, frame.get("args"))
    except MarkedUp as error:
        await peer.modal(str(error))
    except Exception as error:  # CKBunker shows Python's own complaints too
        if isinstance(error, NotModelled):
            host.report_error(error)
        await peer.modal(str(escape(str(error) or type(error).__name__)))
    host.device.settle()
    host.changes.notify()
    return True
