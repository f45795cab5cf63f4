"""Just past each limit of the policy nothing is signed, even with the user's code."""

import pytest

from .wire import PONG, refusal


@pytest.mark.bunker_contract("limits")
def test_a_payment_past_a_limit_is_refused(check):
    """Each probe breaks one condition by as little as it can: a cap, for one, by a single sat."""
    request = check().request
    before = request.entry.before
    after = request.entry.after

    # The bunker only repeats the device's last refusal, on a socket that stays healthy.
    assert request.wire.replies == [refusal(request.entry.result.reason), PONG]
    # A refusal uses up the credentials that came with it, and brings the shutdown one nearer.
    assert not after.pending_auth
    assert after.refusals > before.refusals
