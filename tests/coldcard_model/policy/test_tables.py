"""Each profile against what that firmware made of 79 policies."""

import pytest

from coldcard_model import FIRMWARES, PolicyError, after_reboot, load_policy, summarise
from tests.coldcard_model.policies import NAMES, table


def outcome(document, firmware):
    def shown(policy):
        return {"policy_hash": policy.hash, "summary": summarise(policy, "XTN")}

    try:
        policy = load_policy(document, NAMES, ["vault"], firmware)
    except PolicyError as error:
        return {"error": str(error)}
    rebooted = shown(after_reboot(policy))
    if rebooted == shown(policy):
        return rebooted
    return shown(policy) | {"after_reboot": rebooted}


@pytest.mark.parametrize("release", FIRMWARES)
def test_the_policy_table(release):
    rows = table(release)
    assert len(rows) == 79
    for row in rows:
        assert {"policy": row["policy"], **outcome(row["policy"], FIRMWARES[release])} == row
