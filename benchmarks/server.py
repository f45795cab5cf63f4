"""What the fake bunker's records cost when they are short, and when they are full."""

from bunker_contract import loopback

from .timing import medians, new_psbts, row, with_pushes

PAYEE = "tb1q0n7ckr4e3txt56n4z2jvuesj0t4gzz2l264ggx"


async def run():
    for size in 100, 1000:
        async with loopback(policy={"rules": [{"max_amount": 1_000}]}) as pair:
            await with_pushes(pair.client)
            await fill_records(pair, size)
            await time_records(pair, size)


async def fill_records(pair, size):
    """Each retry is a payment and a hazard."""
    refused = pair.psbt(2_000)
    for _ in range(size):
        await pair.client.submit_psbt(refused)
        pair.bunker.device.hsm.refusals = 0
        pair.bunker.fund(PAYEE, 1_000)


async def time_records(pair, size):
    bunker = pair.bunker
    works = {
        "a payment that is broadcast": lambda psbt: pair.client.submit_psbt(
            psbt, finalize=True, broadcast=True
        ),
        "fund": lambda _: bunker.fund(PAYEE, 1_000),
        "hazards": lambda _: bunker.hazards,
        "payments": lambda _: bunker.payments,
        "state": lambda _: bunker.state(),
    }
    times = await medians(new_psbts(bunker, 50), *works.values())
    for name, ms in zip(works, times, strict=True):
        row(f"{name}, after {size:,} of each record", ms)
