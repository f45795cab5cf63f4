"""The set-up page's form, beyond what the recordings hold."""

import json

import pytest

from fake_bunker.server.actions.policy_form import from_form, to_form
from fake_bunker.server.errors import ActionError

RULE = {"whitelist": "", "users": "", "min_users": "all"}


def read(rule=(), **form):
    return from_form(json.dumps({"period": "", "rules": [RULE, RULE | dict(rule)]} | form))


def test_a_form_and_its_policy_lead_to_each_other():
    typed = {"users": "alice, bob\ncarol", "max_amount": "0.00012345", "whitelist": "a,,b"}
    policy = read(typed, period="60", msg_paths="m/1 m/2", ewaste_enable=True)
    assert policy["rules"][1] == {
        "whitelist": ["a", "b"],
        "users": ["alice", "bob", "carol"],
        "min_users": 3,
        "max_amount": 12_345,
        "per_period": None,
    }
    assert "min_users" not in policy["rules"][0] and "ewaste_enable" not in policy
    assert (policy["period"], policy["boot_to_hsm"]) == (60, "xyzzy")
    form = to_form(json.loads(json.dumps(policy)))
    assert from_form(json.dumps(form)) == policy | {"share_xpubs": [], "share_addrs": []}


@pytest.mark.parametrize(
    ("rule", "form", "complaint"),
    [
        ({"max_amount": "1 BTC"}, {}, "Rule #2 field max_amount is invalid: 1 BTC"),
        ({"per_period": "1e999999"}, {}, "Rule #2 field per_period is invalid: 1e999999"),
        ({}, {"boot_to_hsm": "12345"}, "Boot to HSM code must be 6 numeric digits."),
    ],
)
def test_a_bad_field_is_named(rule, form, complaint):
    with pytest.raises(ActionError) as raised:
        read(rule, **form)
    assert str(raised.value) == complaint
