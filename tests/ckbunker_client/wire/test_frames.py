"""Whatever arrives is an event, a page or a typed error."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from bunker_contract import loopback
from ckbunker_client import Cause, ConnectError
from ckbunker_client.wire import frames

NAMES = "_pong vue_app_cb update_status msg_signing_result selector html local_download data hsm"
KEYS = st.sampled_from([*NAMES.split(), "connected", "pending_auth"])
VALUES = (
    st.none()
    | st.booleans()
    | st.floats()
    | st.text('a\\"\n⋯', max_size=4)
    | st.sampled_from([".js-api-fail", ".js-api-success", "a\nb"])
)
DOCUMENTS = st.recursive(
    VALUES, lambda inner: st.dictionaries(KEYS, inner, max_size=3), max_leaves=5
).map(json.dumps)


@settings(max_examples=30)
@given(DOCUMENTS | st.text('a\\"\n⋯', max_size=4) | st.binary() | st.just('{"a":' + "[" * 100_000))
def test_any_frame_is_an_event(data):
    assert isinstance(frames.parse_frame(data), frames.Event)


@settings(max_examples=30)
@given(st.text('a\\"\n⋯', max_size=4), DOCUMENTS | st.just('{"connected": true, "hsm": {}}'))
def test_any_page_is_a_page_or_a_typed_error(noise, status):
    text = f'{noise}\nwindow.WEBSOCKET_URL = "/websocket/ABC";\n    STATUS: {status},\n'
    try:
        page = frames.parse_page(text)
    except ConnectError as error:
        assert error.cause is Cause.NOT_A_BUNKER
    else:
        assert page.status.connected == json.loads(status)["connected"]


async def test_a_policys_notes_cannot_pass_for_the_status():
    notes = '\n STATUS: {"connected": false, "hsm": {}},\n</script>'
    async with loopback(policy={"notes": notes}) as pair:
        assert (await pair.client.status()).connected
