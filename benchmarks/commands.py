"""hsm-validate's live commands as whole processes, on a small policy and a large one."""

import json
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from bunker_contract import serve_in_thread
from coldcard_model.bitcoin.chain import address_of
from fake_bunker import TWO_TIER, FakeBunker, User, VirtualClock

from .timing import command, medians, row

ADDRESSES = [address_of(b"\0\x14" + sha256(b"%d" % n).digest()[:20], "XTN") for n in range(500)]
LARGE_RULES = [
    {"whitelist": ADDRESSES[n::20], "max_amount": 1_000 * (n + 1), "per_period": 10**7}
    for n in range(20)
]
POLICIES = {"2 rules": TWO_TIER, "20 rules, 500 addresses": TWO_TIER | {"rules": LARGE_RULES}}
PASSWORD = "correct horse"  # a password needs no wait for a TOTP step
LINES = [
    "probes",
    "run --dry-run",
    "run --passive",
    "run",
    "init --url {url} --output {number}.yaml",
    "record",
    "compare recording.json",
]


async def run():
    for size, policy in POLICIES.items():
        users = {"alice": User("password", PASSWORD)}
        bunker = FakeBunker(policy=policy, users=users, clock=VirtualClock(None))
        with TemporaryDirectory() as folder, serve_in_thread(bunker) as url:
            write_config(Path(folder), bunker, url, policy)
            for line in LINES:
                name = line.partition(" --url")[0]
                work = on_a_fresh_device(line, bunker, url, folder)
                row(f"hsm-validate {name} ({size})", *await medians(range(3), work))
    for program in "hsm-validate", "fake-bunker", "fake-coldcard", "bunker-conformance":
        row(f"{program} --help", *await medians(range(5), command(program, "--help")))


def write_config(folder, bunker, url, policy):
    config = {
        "url": url,
        "wallet": {"descriptor": bunker.descriptor()},
        "policy": {"file": "policy.json"},
        "users": {"alice": {"password_file": "alice.txt"}},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    (folder / "policy.json").write_text(json.dumps(policy))
    (folder / "alice.txt").write_text(PASSWORD)


def on_a_fresh_device(line, bunker, url, folder):
    def work(number):
        bunker.reset()
        arguments = line.format(url=url, number=number).split()
        return command("hsm-validate", *arguments, cwd=folder)(number)

    return work
