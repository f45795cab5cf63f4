"""Clients with one mistake each. The first kind wraps ours; the second speaks the wire itself."""

import asyncio
from base64 import b64decode

from bunker_contract.conformance.own_driver import OwnDriver
from bunker_contract.recordings.browser import Browser
from ckbunker_client import BunkerClient, Totp
from ckbunker_client.wire import frames


async def ours(driver, call):
    return await driver.own.answer(call)


def reports(truth, told):
    async def client(driver, call):
        answer = await ours(driver, call)
        if answer["outcome"] == truth:
            return {"outcome": told, "result": call["psbt"]}
        return answer

    return client


def retries(outcome, with_users=True):
    async def client(driver, call):
        answer = await ours(driver, call)
        if answer["outcome"] == outcome and (with_users or not call["auth"]):
            return await ours(driver, call)
        return answer

    return client


async def signs_again_to_finalize(driver, call):
    if call["finalize"]:
        await ours(driver, call | {"finalize": False})
    return await ours(driver, call)


async def always_broadcasts(driver, call):
    return await ours(driver, call | {"broadcast": call["finalize"]})


async def answers_with_the_last_reply(driver, call):
    answer = await ours(driver, call)
    return driver.memory.setdefault("signed" * (answer["outcome"] == "signed"), answer)


async def drops_the_result(driver, call):
    return {"outcome": (await ours(driver, call))["outcome"]}


async def caches_the_status(driver, call):
    if call["call"] == "status" and "status" in driver.memory:
        return driver.memory["status"]
    driver.memory[call["call"]] = await ours(driver, call)
    return driver.memory[call["call"]]


async def ignores_the_timeout(driver, call):
    return await ours(driver, call | {"timeout": 3600})


async def slow_and_sure_of_failure(driver, call):
    """Its request goes out only after two seconds."""
    await driver.clock.sleep(min(call["timeout"], 2))
    if call["timeout"] <= 2:
        return {"outcome": "failed"}
    return await reports("unknown", "failed")(driver, call | {"timeout": call["timeout"] - 2})


async def slow_at_its_second_call(driver, call):
    driver.memory["calls"] = driver.memory.get("calls", 0) + 1
    if driver.memory["calls"] == 2:
        await driver.clock.sleep(call["timeout"])
        return {"outcome": "failed"}
    return await ours(driver, call)


async def slow_and_naive(driver, call):
    await driver.clock.sleep(2)
    return await naive(driver, call)


async def connects_for_each_call(driver, call):
    async with BunkerClient(call["url"], route=driver.route, clock=driver.clock) as client:
        return await OwnDriver(lambda url: client).answer(call)


async def never_tries(driver, call):
    return {"outcome": "unknown"}


async def supports_nothing(driver, call):
    return {"outcome": "unsupported"}


async def only_signs(driver, call):
    if call["call"] == "sign":
        return await ours(driver, call)
    return {"outcome": "unsupported"}


async def asks_the_device_for_its_status(driver, call):
    if call["call"] == "status":
        async with Browser(driver.route) as tab:
            await tab.page("/setup")
    return await ours(driver, call)


async def naive(driver, call, steps_ahead=0, previews=False):
    """It sends the frames and believes the answer. It hangs up when it has had enough."""
    async with Browser(driver.route) as tab:
        if previews:
            await tab.send(frames.upload(b64decode(call["psbt"])))
            await tab.send(frames.request("preview_psbt"))
            await tab.send(frames.PING)
            await _answer(await tab.socket())
        for frame in await _frames(tab, call, int(driver.clock.time() // 30) + steps_ahead):
            await tab.send(frame)
        await tab.send(frames.PING)
        try:
            return await asyncio.wait_for(_answer(await tab.socket()), call["timeout"])
        except TimeoutError:
            return {"outcome": "unknown"}


async def runs_a_step_ahead(driver, call):
    return await naive(driver, call, steps_ahead=1)


async def does_not_look_again(driver, call):
    return await naive(driver, call, previews=True)


async def _frames(tab, call, step):
    if call["call"] == "sign_message":
        return [frames.request("sign_message", call["text"], call["path"], call["address_format"])]
    psbt = b64decode(call["psbt"])
    names = [slot.name for slot in (await tab.page()).status.pending_auth]
    offers = []
    for each in call["auth"]:
        guess = each.get("password") or Totp(each["user"], each["totp_secret"]).guess(step)
        offers += frames.offer(names.index(each["user"]), each["user"], step, guess)
    return [frames.upload(psbt), *offers, frames.submit(psbt, finalize=call["finalize"])]


async def _answer(socket):
    answer = {"outcome": "unknown"}
    async for message in socket:
        match frames.parse_frame(message.data):
            case frames.Pong():
                break
            case frames.Download(result) | frames.MessageSigned(result):
                answer = {"outcome": "signed", "result": result}
            case frames.Refusal():
                answer = {"outcome": "refused"}
    return answer
