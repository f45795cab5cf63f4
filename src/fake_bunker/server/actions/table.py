"""The table of actions, and running one: any error becomes a fail modal."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from markupsafe import escape

from coldcard_model import NotModelled

from ..connection import Connection
from ..errors import ActionError, PolicyRefusal, attribute, text_of
from ..faults import Point
from ..observers.requests import Reach
from . import setup, signing


class Action(NamedTuple):
    """What a client can ask for. The handler takes the connection and the arguments."""

    handler: Callable[..., Awaitable[None]]
    arguments: int = 0
    """With none, whatever the client sent is ignored."""
    reach: Reach = Reach.NOTHING
    point: Point | None = None
    ignores_more: bool = False
    """Whether arguments past the last are let through."""


async def _greeting(connection: Connection) -> None:
    """A page says that it has connected, which the server only logs."""


ACTIONS = {
    "_connected": Action(_greeting),
    "upload_psbt": Action(signing.upload_psbt, 3, Reach.SLOTS, Point.UPLOAD),
    "clear_psbt": Action(signing.clear_psbt, 0, Reach.SLOTS),
    "preview_psbt": Action(signing.preview_psbt, 0, Reach.DEVICE, Point.PREVIEW),
    "auth_set_name": Action(signing.auth_set_name, 2, Reach.SLOTS),
    "auth_offer_guess": Action(signing.auth_offer_guess, 3, Reach.SLOTS),
    "submit_psbt": Action(signing.submit_psbt, 4, Reach.DEVICE, Point.SUBMIT),
    "sign_message": Action(signing.sign_message, 3, Reach.DEVICE, Point.SUBMIT),
    "create_user": Action(setup.create_user, 3, Reach.DEVICE),
    "delete_user": Action(setup.delete_user, 1, Reach.DEVICE),
    "start_hsm_btn": Action(setup.start_hsm_btn, 0, Reach.DEVICE),
    "submit_policy": Action(setup.submit_policy, 2, Reach.DEVICE),
    "download_policy": Action(setup.download_policy, 1, ignores_more=True),
    "import_policy": Action(setup.import_policy, 1, ignores_more=True),
    "pick_master_pw": Action(setup.pick_master_pw),
    "pick_onion_addr": Action(setup.pick_onion_addr),
    "new_bunker_config": Action(setup.new_bunker_config, 1, ignores_more=True),
    "leave_setup_mode": Action(setup.leave_setup_mode),
    "logout_everyone": Action(setup.logout_everyone),
    "shutdown_bunker": Action(setup.shutdown_bunker),
}


async def run_action(connection: Connection, action: Action | None, frame: Any) -> None:
    """Handle a frame. Raises ConnectionError if a reply finds that the client has gone."""
    try:
        if action is None:
            raise ActionError(str(attribute(frame, "action")) or "NotImplementedError")
        if action.point:
            await connection.reach(action.point)
        if not connection.dropped:
            await action.handler(connection, *_arguments(action, frame.get("args")))
    except ConnectionError:
        raise
    except Exception as error:  # CKBunker shows Python's own complaints too
        await _report_failure(connection, error)


async def _report_failure(connection: Connection, error: Exception) -> None:
    if isinstance(error, NotModelled):
        connection.environment.report_error(error)
    html = text_of(error)
    if not isinstance(error, PolicyRefusal):
        html = str(escape(html))
    payment = connection.request.payment
    if payment:
        payment.end("failed", text_of(error))
    told = await connection.modal(html)
    if payment and payment.outcome != "signed":
        payment.answered = told


def _arguments(action: Action, given: Any) -> Sequence[Any]:
    """The complaints are those of Python when it unpacks a list."""
    wanted = action.arguments
    if not wanted:
        return ()
    if not isinstance(given, list | str | dict):
        raise ActionError(f"cannot unpack non-iterable {type(given).__name__} object")
    if len(given) < wanted:
        raise ActionError(f"not enough values to unpack (expected {wanted}, got {len(given)})")
    if len(given) > wanted and not action.ignores_more:
        raise ActionError(f"too many values to unpack (expected {wanted})")
    return list(given)[:wanted]
