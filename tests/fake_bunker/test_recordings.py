"""The fake against what the real stack answered."""

import asyncio
import json
from copy import deepcopy

import pytest

from bunker_contract.recordings.compare import compare
from coldcard_model import DEFAULT_FIRMWARE, FIRMWARES
from coldcard_model.firmware.micropython import table_order
from tests.common import FIXTURES, public_data, with_browser

TIMELINE = [json.loads(line) for line in (FIXTURES / "timeline.jsonl").read_text().splitlines()]


def recordings(release):
    """A firmware's own, and those of the default one that it answers in the same way."""
    default = FIXTURES / "recordings"
    if release == DEFAULT_FIRMWARE.release:
        return sorted(default.glob("*/*.json"))
    folder = FIXTURES / "firmware" / release
    same = [name for listing in folder.glob("same.txt") for name in listing.read_text().split()]
    return sorted(folder.glob("*/*.json")) + [default / name for name in same]


def test_nothing_is_missing():
    counts = {release: len(recordings(release)) for release in FIRMWARES}
    assert counts == {"4.2.0": 52, "5.4.5": 7 + 60, "5.6.1": 91, "6.6.0X": 8 + 58}


@pytest.mark.parametrize(
    ("release", "path"),
    [
        pytest.param(release, path, id=f"{release}/{path.parent.name}/{path.stem}")
        for release in FIRMWARES
        for path in recordings(release)
    ],
)
async def test_recording(release, path):
    assert await compare(json.loads(path.read_text()), FIRMWARES[release]) == []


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
    filled = (
        "active chain policy_hash summary last_refusal approvals refusals sl_reads period uptime "
        "period_ends has_spent users pending_auth"
    )
    pushes = [
        entry["receive"].get("vue_app_cb", {}).get("update_status")
        for entry in TIMELINE
        if "receive" in entry
    ]
    orders = {tuple(status["hsm"]) for status in pushes if status}
    assert len(orders) == 2
    for order in orders:
        assert tuple(table_order(key for key in filled.split() if key in order)) == order
