"""The questions about a policy: as functions and as commands, small and large."""

import json
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from bunker_contract import loopback
from bunker_contract.analysis import (
    backtest_policy,
    budget_status,
    diff_policies,
    forecast_payment,
    lint_policy,
    policy_exposure,
)
from coldcard_model.bitcoin.chain import address_of
from fake_bunker import TWO_TIER

from .timing import command, medians, new_psbts, row

USERS = [f"user{number}" for number in range(10)]


def address(number):
    return address_of(b"\x00\x14" + sha256(b"%d" % number).digest()[:20], "XTN")


def large_policy(rules, addresses, raise_by=0, period=1440):
    """Each rule has a quorum and addresses of its own."""
    return {
        "period": period,
        "allow_sl": 13,
        "rules": [
            {
                "users": Random(number).sample(USERS, 3),
                "min_users": 2,
                "whitelist": [address(addresses * number + each) for each in range(addresses)],
                "max_amount": 10_000 + number + raise_by,
                "per_period": 500_000 + raise_by,
            }
            for number in range(rules)
        ],
    }


def write_payments(path, rows):
    """A month of them, each to an address that no other has."""
    random = Random(0)
    start = datetime(2026, 3, 1, tzinfo=UTC)
    lines = ["time,sats,address,users"]
    for number in range(rows):
        time = start + timedelta(seconds=number * 30 * 86_400 // rows)
        users = random.choice(["", "alice"])
        lines.append(
            f"{time.isoformat()},{random.randrange(600, 12_000)},{address(number)},{users}"
        )
    path.write_text("\n".join(lines))


async def time_it(name, work, times=5, target=""):
    row(name, *await medians(range(times), work), target=target)


async def run():
    with TemporaryDirectory() as folder:
        await offline(Path(folder))
    async with loopback() as pair:
        status = await pair.client.status()
        await time_it("budget_status", lambda _: budget_status(status), 200)
        await time_it("forecast_payment, an amount", lambda _: forecast_payment(status, 1_000), 200)
        for inputs in (1, 60):
            psbts = new_psbts(pair.bunker, 20, inputs=inputs)
            taken = await medians(psbts, lambda psbt: forecast_payment(status, psbt))
            row(f"forecast_payment, a PSBT with {inputs} input(s)", *taken)


async def offline(folder):
    def saved(name, policy):
        (folder / name).write_text(json.dumps(policy))
        return folder / name

    def policy_command(*arguments, code=0):
        return command("hsm-validate", "policy", *arguments, code=code)

    small = saved("small.json", TWO_TIER)
    paid = folder / "payments.csv"
    for rows in (1_000, 100_000):
        write_payments(paid, rows)
        target = "3 s" if rows == 100_000 else ""
        await time_it(f"backtest_policy, {rows:,} rows", lambda _: backtest_policy(small, paid), 3)
        for form in ("text", "json"):
            work = policy_command("backtest", small, paid, "--format", form)
            await time_it(f"policy backtest, {rows:,} rows, {form}", work, 3, target)
    large = large_policy(19, 10)
    large["rules"].append({"per_period": 10**8})
    work = policy_command("backtest", saved("large.json", large), paid)
    await time_it("policy backtest, 100,000 rows, 20 rules", work, 3, "3 s")

    for rules, addresses in ((2, 10), (20, 10), (2, 1_000)):
        await compare(rules, addresses)
    shorter = saved("shorter.json", TWO_TIER | {"period": 1000})
    await time_it("policy diff", policy_command("diff", small, shorter, code=1))
    await time_it("policy exposure", policy_command("exposure", small))


async def compare(rules, addresses):
    old = large_policy(rules, addresses)
    new = large_policy(rules, addresses, raise_by=1, period=1000)
    size = f"{rules} rules of {addresses:,} addresses"
    await time_it(f"diff_policies, all changed, {size}", lambda _: diff_policies(old, new).looser)
    await time_it(f"policy_exposure, {size}", lambda _: policy_exposure(old))
    await time_it(f"lint_policy, {size}", lambda _: lint_policy(old))
