"""The fake against what the real stack answered."""

import asyncio
import json
from copy import deepcopy

import pytest

from bunker_contract.recordings.compare import compare
from coldcard_model.firmware.micropython import table_order
from coldcard_model.policy.summary import summarise
from fake_bunker import FakeBunker, SetupError, multisig_setup
from tests.common import FIXTURES, USERS, public_data, with_browser

RECORDINGS = sorted((FIXTURES / "recordings").glob("*/*.json"))
TABLE = json.loads((FIXTURES / "policy-table.json").read_text())
ROWS = next(
    value for value in TABLE.values() if isinstance(value, list) and isinstance(value[0], dict)
)
TIMELINE = [json.loads(line) for line in (FIXTURES / "timeline.jsonl").read_text().splitlines()]


def test_nothing_is_missing():
    assert (len(RECORDINGS), len(ROWS)) == (91, 79)


@pytest.mark.parametrize("path", RECORDINGS, ids=lambda path: f"{path.parent.name}/{path.stem}")
async def test_recording(path):
    assert await compare(json.loads(path.read_text())) == []


async def test_the_firmwares_own_psbts():
    assert await compare(public_data("recordings/coldcard-test-files.json")) == []


@pytest.mark.parametrize(
    ("tamper", "place"),
    [
        (
            lambda steps: steps[4]["replies"][0].update(html="Transaction signed."),
            "step 4 (submit_psbt) replies",
        ),
        (
            lambda steps: steps[2]["status_changes"].update({"hsm.has_spent": [9000, 0]}),
            "status hsm.has_spent",
        ),
        (lambda steps: steps[0].update(socket="silent"), "step 0 (_connected) socket"),
        (
            lambda steps: (file := steps[2]["replies"][1]["local_download"]).update(
                data=file["data"].replace("ZizE", "ZizF")
            ),
            "step 2 (submit_psbt) replies",
        ),
    ],
    ids=["modal", "counter", "socket", "signature"],
)
async def test_the_comparison_notices(tamper, place):
    recording = deepcopy(json.loads((FIXTURES / "recordings/two-tier/happy-path.json").read_text()))
    tamper(recording["steps"])
    assert place in (await compare(recording))[0]


@pytest.mark.parametrize("row", ROWS, ids=range(len(ROWS)))
def test_policy_table(row):
    setup = {"policy": row["policy"], "users": USERS, "multisig": [multisig_setup("vault")]}
    if "error" in row:
        with pytest.raises(SetupError) as caught:
            FakeBunker(**setup)
        assert str(caught.value) == row["error"]
        return
    bunker = FakeBunker(**setup)
    for expected in row, row.get("after_reboot", row):
        assert bunker.device.status()["policy_hash"] == expected["policy_hash"]
        assert summarise(bunker.device.hsm.policy, "XTN") == expected["summary"]
        bunker.reboot()


@pytest.mark.looptime
async def test_frames_come_in_the_timelines_order():
    def outline(frame):
        if status := frame.get("vue_app_cb", {}).get("update_status"):
            guess = status["pending_auth"][0]["has_guess"]
            return (
                status["psbt_hash"],
                status["busy_signing"],
                guess,
                status["hsm"]["approvals"],
                status["hsm"]["refusals"],
            )
        return next(iter(frame))

    heard = []
    async with with_browser(poll_seconds=None) as (_, tab):
        socket, loop = await tab.socket(), asyncio.get_running_loop()

        async def listen():
            async for message in socket:
                heard.append((loop.time(), outline(message.json())))

        listening, start = asyncio.create_task(listen()), loop.time()
        for entry in TIMELINE:
            if "send" in entry:
                await asyncio.sleep(start + entry["ms"] / 1000 - loop.time())
                await socket.send_json(entry["send"])
        await asyncio.sleep(1)
        listening.cancel()
    assert [frame for _, frame in heard] == [
        outline(entry["receive"]) for entry in TIMELINE if "receive" in entry
    ]
    assert heard[0][0] - start == pytest.approx(0.25)


def test_hash_tables_are_walked_as_in_the_timeline():
    filled = "active chain policy_hash summary last_refusal approvals refusals sl_reads period uptime period_ends has_spent users pending_auth"  # noqa: E501
    pushes = [
        entry["receive"].get("vue_app_cb", {}).get("update_status")
        for entry in TIMELINE
        if "receive" in entry
    ]
    orders = {tuple(status["hsm"]) for status in pushes if status}
    assert len(orders) == 2
    for order in orders:
        assert tuple(table_order(key for key in filled.split() if key in order)) == order
