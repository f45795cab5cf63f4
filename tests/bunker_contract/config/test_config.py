"""config.yaml as people write it."""

import json

import pytest

from bunker_contract.checks.plan import plan
from bunker_contract.config import ConfigError, load_deployments
from fake_bunker import ALICE_SECRET, TWO_TIER, FakeBunker, multisig_setup
from tests.common import FIXTURES, PAYEES, USERS
from tests.common.deployments import SAMPLE_CONFIG, validate, write_config

SAMPLE = SAMPLE_CONFIG.read_text()


def load(folder, content):
    (folder / "config.yaml").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return load_deployments(folder / "config.yaml")


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        *(
            SAMPLE.replace("per_txn_sats: 10000\n", f"per_txn_sats: {n}\n")
            for n in ("10,000", "10_000", "010000", '"10000"')
        ),
        "version: 1\n" + SAMPLE,
    ],
    ids=["BOM and CRLF", "UTF-16", "comma", "underscore", "leading zero", "quoted", "version"],
)
def test_the_same_config_saved_otherwise(tmp_path, content):
    assert load(tmp_path, content) == load_deployments(SAMPLE_CONFIG)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "per_txn_sats: 10000\n",
            "per_txn_sats: 10.000\n",
            "line 12: policy.auto_approve.per_txn_sats: expected a whole number",
        ),
        (
            "per_txn_sats: 10000\n",
            "per_txn_sats: 10,00\n",
            "line 12: policy.auto_approve.per_txn_sats: expected a whole number",
        ),
        ("  auto_approve:", "  auto_aprove:", "line 11: policy.auto_aprove: unknown key"),
        (
            "totp_secret_env: ALICE_TOTP_SECRET",
            f"totp_secret: {ALICE_SECRET}",
            "line 16: users.alice.totp_secret: unknown key",
        ),
        (
            "    user: alice\n",
            "",
            "line 7: policy.user_authorised: Object missing required field `user`",
        ),
        (
            "url: http://127.0.0.1:9823",
            "url: [1]",
            "line 2: url: Expected `str | null`, got `array`",
        ),
        ("wallet:", "url: again\nwallet:", "line 3: the key `url` appears twice"),
        ("ALICE_TOTP_SECRET", f"[{ALICE_SECRET}", "not valid YAML"),
        (
            "period_minutes: 1440",
            "period_minutes: 9999",
            "policy: period: must be in range: [1..4320]",
        ),
        ("period_minutes: 1440", "file: absent.json", "give either `file`, or"),
        ("user: alice", "user: Alice", "policy.user_authorised.user: 'Alice' is not under `users`"),
        ("tpubDC8", "tpubDC9", "wallet.descriptor: not a descriptor"),
        ("[73c5da0a/84h/1h/0h]", "", "[fingerprint/path] in front"),
        ("wpkh(", "tr(", "cannot spend taproot"),
        ("m/84'", "x/84'", "message.path: invalid characters in path"),
        ("wallet:", "version: 2\nwallet:", "line 3: version: Expected `int` <= 1"),
        ("wallet:", "# " + "x" * 300_000 + "\nwallet:", "larger than 256,000 bytes"),
        ("wallet:", "a: &a [*a]\nwallet:", "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_named_with_its_place(tmp_path, old, new, words):
    with pytest.raises(ConfigError) as caught:
        load(tmp_path, SAMPLE.replace(old, new))
    assert words in str(caught.value) and ALICE_SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "words"),
    [("ALICE_TOTP_SECRET", "ALICE_TOTP_SECRET is"), (ALICE_SECRET, "that it names")],
)
def test_a_missing_secret_is_named_unless_the_name_may_be_the_secret(tmp_path, name, words):
    [deployment] = load(tmp_path, SAMPLE.replace("ALICE_TOTP_SECRET", name))
    with pytest.raises(ConfigError, match=words) as caught:
        deployment.credentials()
    assert ALICE_SECRET not in str(caught.value) + repr(deployment)


@pytest.mark.parametrize(
    ("paths", "code"),
    [
        (["m/84'/1'/0'/0/*"], 0),
        (["m/84'/1'/0'/0/0"], 0),
        (["any"], 1),
        (["m/84'/1'/0'/0/0", "m/1"], 1),
        ([], 1),
    ],
)
async def test_the_shorthand_allows_its_message_path_and_at_most_its_siblings(paths, code):
    [deployment] = load_deployments(SAMPLE_CONFIG)
    assert (
        await validate(deployment, FakeBunker(policy=TWO_TIER | {"msg_paths": paths}), passive=True)
    ).code == code


async def test_the_copy_that_ckbunker_saves(tmp_path):
    steps = json.loads((FIXTURES / "recordings/setup/install-policy.json").read_text())["steps"]
    saved = json.loads(steps[9]["replies"][1]["local_download"]["data"])
    users = {"alice": USERS["alice"], "erin": USERS["carol"]}
    bunker = FakeBunker(
        users=users,
        policy=saved | {"set_sl": TWO_TIER["set_sl"], "allow_sl": 13, "boot_to_hsm": "123456"},
    )
    result = await validate(load_deployments(write_config(tmp_path, saved))[0], bunker)
    assert (result.code, "boot_to_hsm is on" in result.outcomes["policy_matches"].seen) == (0, True)


@pytest.mark.parametrize("wallet", ["p2pkh", "p2sh-p2wpkh", "vault"])
@pytest.mark.parametrize("chain", ["BTC", "XTN"])
@pytest.mark.parametrize("source", ["descriptor", "fixtures"])
async def test_other_wallets(tmp_path, wallet, chain, source):
    named = {"wallet": "vault" if wallet == "vault" else "1"}
    policy = TWO_TIER | {
        "msg_paths": ["any"],
        "rules": [rule | named for rule in TWO_TIER["rules"]],
    }
    bunker = FakeBunker(policy=policy, chain=chain, multisig=[multisig_setup(chain=chain)])
    for name, sats in ("small", 9_000), ("large", 90_000):
        (tmp_path / f"{name}.psbt").write_bytes(bunker.psbt(sats, wallet=wallet))
    if source == "descriptor":
        path = write_config(tmp_path, policy, descriptor=bunker.descriptor(wallet))
    else:
        path = write_config(
            tmp_path, policy, "fixtures: {small: small.psbt, large: large.psbt}", descriptor=""
        )
    result = await validate(load_deployments(path)[0], bunker)
    assert (result.code, bunker.device.hsm.spent) == (
        0,
        [10_001, 1] if source == "descriptor" else [90_000, 9_000],
    )
    assert ("a signature on it is real" in result.outcomes["rule1_with_totp_signs"].seen) == (
        source == "fixtures"
    )


@pytest.mark.parametrize(
    ("size", "psbt", "words"),
    [
        ("small", {"sats": 10_001}, "it must be signed without a user, but it sends 10,001 sats"),
        ("large", {"sats": 10_000}, "rule #2 signs it unattended"),
        ("large", {"sats": 100_001}, "rule #1: amount exceeded"),
        (
            "small",
            {"sats": 1, "flaw": "other_wallet"},
            "does not suit this wallet: None of the keys",
        ),
        ("small", {"sats": 1, "flaw": "big_fee"}, "has 1 warning"),
        ("small", {"sats": 1, "flaw": "truncated"}, "truncated"),
    ],
)
def test_an_own_psbt_must_suit_its_check(tmp_path, size, psbt, words):
    (tmp_path / "own.psbt").write_bytes(FakeBunker().psbt(**psbt))
    with pytest.raises(ConfigError, match=f"fixtures.{size}: .*{words}"):
        plan(
            load_deployments(write_config(tmp_path, TWO_TIER, f"fixtures: {{{size}: own.psbt}}"))[0]
        )


async def test_a_summary_in_other_units_is_the_same_policy(tmp_path):
    policy = {
        "notes": "\nTransactions:\n- Rule #1: x",
        "rules": [{"max_amount": 12_345, "whitelist": PAYEES}],
    }
    for shown in "12345 sats", "123.45 bits", "0.12345 mXTN", "12346 sats":
        bunker = FakeBunker(policy=policy)
        bunker.device.hsm._summary = bunker.device.hsm._summary.replace("0.00012345 XTN", shown)
        result = await validate(
            load_deployments(write_config(tmp_path, policy))[0], bunker, passive=True
        )
        assert result.code == (shown == "12346 sats")


async def test_unknown_words_in_a_summary_are_never_overlooked(tmp_path):
    bunker = FakeBunker()
    bunker.device.hsm._summary += "- Anyone may sign anything.\n"
    result = await validate(
        load_deployments(write_config(tmp_path, TWO_TIER))[0], bunker, passive=True
    )
    assert "Anyone may sign anything" in result.failed["policy_matches"]
