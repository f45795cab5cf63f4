"""The control page in a real browser."""

import pytest

from ckbunker_client import BunkerClient, Code
from fake_bunker import TWO_TIER, FakeBunker, app
from tests.common.chromium import CHROMIUM, chromium
from tests.common.standins import answering

MARKUP = "<img src=x onerror=window.ran=1>"


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
async def test_the_page_is_live_shows_text_as_text_and_obeys_only_its_own_origin(tmp_path):
    bunker = FakeBunker(policy=TWO_TIER | {"notes": MARKUP})
    async with (
        app.serve(bunker) as url,
        BunkerClient(url, clock=bunker.clock) as client,
        chromium(tmp_path) as tab,
    ):
        await tab.open(f"{url}/_fake/")
        await tab.until("policy.textContent.includes('Rule #2')")
        await client.sign_message(MARKUP, "m/1")
        await client.submit_psbt(bunker.psbt(1), auth=Code("<b>x</b>", "000000"))
        await tab.until("counters.textContent.includes('Refusals2')")
        text = await tab.evaluate("document.body.innerText")
        assert text.count(MARKUP) == 2 and "User '<b>x</b>' gave wrong auth value" in text
        assert (
            await tab.evaluate("document.querySelectorAll('img, b').length + (window.ran ?? 0)")
            == 0
        )

        await tab.evaluate("document.querySelector('[data-event=eject_sd]').click()")
        await tab.until("counters.textContent.includes('Card insertedno')")
        assert not bunker.device.card.inserted

        async with answering(200, text="another origin") as other:
            await tab.open(other)
            await tab.evaluate(
                f"fetch('{url}/_fake/events/unplug', {{method: 'POST', mode: 'no-cors'}}).then(() => 1)"
            )
        assert bunker.state()["plugged"]
