"""Loading, judging and reading back a policy, and the reports, at a usual size and far beyond."""

from bunker_contract.analysis.summary.differences import differences
from bunker_contract.analysis.summary.reader import read_status
from bunker_contract.engine.report import Line, Outcome, Report, RuleBudget, State
from bunker_contract.reports.formats import FORMATS
from coldcard_model import Coin, Payout, Spend, judge, load_policy, summarise
from coldcard_model.bitcoin.chain import address_of

from .timing import medians, row

TRIES = range(15)


def policy_of(size):
    """Rules that each have a cap and three payees of their own."""
    payees = [address_of(b"\0\x14" + each.to_bytes(20), "XTN") for each in range(3 * size)]
    rules = [
        {"users": ["alice"], "max_amount": 1_000 + index, "whitelist": payees[index::size]}
        for index in range(size)
    ]
    return {"period": 615, "msg_paths": ["m/84h/1h/0h/0/*"], "rules": rules}


async def time_policy(size):
    document = policy_of(size)
    policy = load_policy(document, ["alice"])
    summary = summarise(policy, "XTN")
    spend = Spend([Coin(10**6)], [Payout(500, policy.rules[-1].whitelist[0])])
    works = {
        "Load a policy": lambda _: load_policy(document, ["alice"]),
        "Judge 100 payments by its last rule": lambda _: all(
            judge(policy, spend, ["alice"]).rule == size for _ in range(100)
        ),
        "Read its summary, not seen before": lambda number: read_status(summary, f"{number:064}"),
        "Compare it with the expected one": lambda _: differences(policy, policy) == [],
    }
    for name, ms in zip(works, await medians(TRIES, *works.values()), strict=True):
        row(f"{name}, {size} rules", ms)


async def time_reports(bunkers):
    lines = [Line(f"check_{number}", Outcome(State.PASS, "as expected")) for number in range(30)]
    budgets = [RuleBudget(1, 50_000, 41_000)]
    reports = [Report(f"bunker {number}", lines, {}, budgets) for number in range(bunkers)]
    for name, render in FORMATS.items():
        [ms] = await medians([reports] * len(TRIES), render)
        row(f"Write 30 checks of {bunkers} bunker(s) as {name}", ms)


async def run():
    for size in 3, 30, 300:
        await time_policy(size)
    for bunkers in 1, 10:
        await time_reports(bunkers)
