"""The control page in a real browser, used as a newcomer would."""

import json

import pytest
import pytest_asyncio

from ckbunker_client import BunkerClient, Code
from fake_bunker import TWO_TIER, FakeBunker, FakeColdcard, app
from tests.common import ANYTHING, PAYEES
from tests.common.chromium import CHROMIUM, chromium
from tests.common.standins import answering

pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed"),
    pytest.mark.asyncio(loop_scope="module"),
]

MARKUP = "<img src=x onerror=window.ran=1>"
NO_WAITING = "window.setTimeout = (later => run => later(run, 25))(setTimeout)"


class Page:
    def __init__(self, tab, bunker, url):
        self.tab, self.bunker, self.url = tab, bunker, url

    async def shows(self, words, where="body"):
        await self.tab.until(
            f"document.querySelector('{where}').innerText.includes({json.dumps(words)})"
        )

    async def press(self, label):
        button = f"""[...document.querySelectorAll('button, summary')]
            .filter(each => each.checkVisibility() && !each.disabled)
            .find(each => each.innerText.includes({json.dumps(label)}))"""
        await self.tab.until(button)
        await self.tab.evaluate(f"{button}.click()")

    async def fill(self, form, **values):
        for name, value in values.items():
            field = "checked" if isinstance(value, bool) else "value"
            await self.tab.evaluate(f"document.forms.{form}.{name}.{field} = {json.dumps(value)}")

    async def pay(self, sats, user=False):
        await self.shows("alice approves", "#pay")
        await self.fill("pay", sats=sats, user=user)
        await self.press("Send payment")

    def client(self):
        return BunkerClient(self.url, clock=self.bunker.clock)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def tab(tmp_path_factory):
    async with chromium(tmp_path_factory.mktemp("chromium")) as tab:
        await tab.command("Page.enable")
        await tab.command("Page.addScriptToEvaluateOnNewDocument", source=NO_WAITING)
        phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        await tab.command("Emulation.setDeviceMetricsOverride", **phone)
        yield tab


@pytest_asyncio.fixture(loop_scope="module")
async def page(tab):
    """Whatever a test has put on it, the page must still fit a phone."""
    bunker = FakeBunker()
    async with app.serve(bunker) as url:
        await tab.open(f"{url}/_fake/")
        yield Page(tab, bunker, url)
        await tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert (
            await tab.evaluate("(e => e.scrollWidth - e.clientWidth)(document.documentElement)")
            == 0
        )
    bunker.raise_errors()


async def test_users_budgets_and_a_line_for_each_payment(page):
    await page.shows("50,000 sats left of 50,000 sats")
    await page.press("Show code")
    await page.shows(page.bunker.code())
    await page.pay(20_000)
    await page.shows("20,000 sats · refused · no user", "#payments")
    await page.pay(20_000, user=True)
    await page.shows("20,000 sats · signed · rule 1 · user alice", "#payments")
    await page.shows("480,000 sats left")
    await page.press("Advance seconds")
    await page.shows("The budgets renew in 23 h.")

    await page.fill("inject", fault="lost_download")
    await page.press("Arm fault")
    await page.shows("lost_download is armed")
    await page.pay(1_000)
    await page.press("1,000 sats · signed · rule 2 · no user · answer lost")
    await page.shows("never sent\ndownload signed-", "#payments")

    await page.press("The test wallet")
    await page.fill("fund", address=PAYEES[0])
    await page.press("Fund")
    await page.shows("Output 0 of ", "#fund")


async def test_the_person_at_the_device(page):
    await page.shows("4.2.0", "#reset")
    await page.fill("reset", outside=True, firmware="5.4.5")
    await page.press("Reset")
    await page.shows("Firmware 5.4.5")
    await page.tab.evaluate("scrollTo(0, 2000)")
    await page.pay(8_000)
    await page.tab.until("!waiting.hidden && waiting.getBoundingClientRect().top > -1")
    await page.press("Refuse")
    await page.shows("says that the person refused", "#pay")
    await page.pay(9_000)
    await page.shows("Sending 0.00009000 XTN", "#waiting")
    await page.press("Approve")
    await page.shows("Transaction signed.", "#pay")

    page.bunker.reset({"policy": ANYTHING | {"rules": [{"local_conf": True}]}})

    async def confirm(code):
        await page.press("Type local code")
        await page.shows("A code is typed in")

    async with page.client() as client:
        assert await client.submit_psbt(page.bunker.psbt(1), confirm=confirm)


async def test_trouble_is_explained_with_the_way_out(page):
    await page.press("Unplug")
    await page.shows("The Coldcard is unplugged.", "#trouble")
    await page.press("Plug in")
    await page.press("Let 15 s pass")
    await page.shows("Bunker ready")

    page.bunker.device.hsm.refusals = 99
    await page.pay(20_000)
    await page.shows("shut itself down after 100 refusals", "#trouble")
    await page.press("Reboot device")
    await page.shows("Bunker ready")


async def test_text_stays_text_and_another_origin_is_not_obeyed(page):
    bunker, tab = page.bunker, page.tab
    bunker.reset({"policy": TWO_TIER | {"notes": MARKUP}})
    async with page.client() as client:
        await client.sign_message(MARKUP, "m/1")
        for _ in range(2):
            await client.submit_psbt(FakeBunker().psbt(1), auth=Code("<b>x</b>", "000000"))
    await page.shows("User '<b>x</b>' gave wrong auth value", "#payments")
    await page.shows("retried_refusal", "#hazards")
    for summary, where in ("The policy", "#policy"), ("All frames", "#journal"):
        await page.press(summary)
        await page.shows(MARKUP, where)
    assert await tab.evaluate("document.querySelectorAll('img, b').length + (window.ran ?? 0)") == 0

    async with answering(200, text="another origin") as other:
        await tab.open(other)
        request = f"fetch('{page.url}/_fake/events/unplug', {{method: 'POST', mode: 'no-cors'}})"
        await tab.evaluate(f"{request}.then(() => 1)")
    assert bunker.plugged
    await tab.open(f"{page.url}/_fake/")


async def test_a_wrong_password_gets_a_message(page):
    page.bunker.reset(bunker={"mode": "login"})
    await page.tab.open(f"{page.url}/login")
    form = "new URLSearchParams({captcha: 'x', password: 'wrong'})"
    await page.tab.evaluate(
        f"fetch('/login', {{method: 'POST', body: {form}, redirect: 'manual'}})"
    )
    await page.tab.open(f"{page.url}/login")
    await page.shows("The password or the captcha was wrong.")


async def test_a_coldcard_alone_has_the_page_without_the_bunker(page):
    coldcard = FakeColdcard(policy=None)
    async with app.serve(coldcard) as url:
        await page.tab.open(url)
        prompt = coldcard.device.sign_message("hello there", "m/1")
        await page.shows("hello there", "#waiting")
        assert "Try a payment" not in await page.tab.evaluate("document.body.innerText")
        await page.press("Approve")
        await page.tab.until("waiting.hidden")
    assert prompt.signed
    await page.shows("The fake does not answer.")
