"""Policies for the model's tests, and the tables of what real firmware made of them."""

import json

from coldcard_model import FIRMWARES, load_policy
from tests.common import FIXTURES

NAMES = ["alice", "bob", "carol", "dave"]
MK3, OLDER_MK4, MK4, EDGE = FIRMWARES.values()


def load(*rules, firmware=MK4, **settings):
    return load_policy({**settings, "rules": list(rules)}, NAMES, ["vault", "cold"], firmware)


def table(release):
    folder = FIXTURES if release == "5.6.1" else FIXTURES / "firmware" / release
    return json.loads((folder / "policy-table.json").read_text())["cases"]
