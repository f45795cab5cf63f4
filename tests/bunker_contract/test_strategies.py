"""What the strategies draw is what that firmware takes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bunker_contract.strategies import policies, psbts
from coldcard_model import FIRMWARES
from fake_bunker import FakeBunker


@pytest.mark.parametrize("release", FIRMWARES)
@settings(max_examples=8)
@given(data=st.data())
def test_policies_load_and_psbts_are_signed(release, data):
    policy = data.draw(policies(firmware=release))
    assert FakeBunker(policy=policy, firmware=release).device.status()["active"]
    bunker = FakeBunker(
        policy={"rules": [{}], "warnings_ok": True, "allow_sl": 1}, firmware=release
    )
    psbt = data.draw(psbts(bunker))
    assert len(bunker.device.sign_psbt(psbt).result()) > len(psbt)
