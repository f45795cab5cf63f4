"""config.yaml as people write it."""

import json

import pytest

from bunker_contract.config import ConfigError, PolicySource, load_deployments
from fake_bunker import ALICE_SECRET, TWO_TIER, FakeBunker, multisig_setup
from tests.common import FIXTURES, PAYEES, USERS
from tests.common.deployments import SAMPLE_CONFIG, expecting, validate, write_config

SAMPLE = SAMPLE_CONFIG.read_text()
LAUGHS = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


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
        SAMPLE.replace("user: alice", "<<: {user: alice, per_txn_sats: 5}"),
    ],
    ids=[
        "BOM and CRLF",
        "UTF-16",
        "comma",
        "underscore",
        "leading zero",
        "quoted",
        "version",
        "merge",
    ],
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
        ("tpubDC8", "tpubDC9", "wallet.descriptor: an xpub has a typo"),
        ("[73c5da0a/84h/1h/0h]", "", "[fingerprint/path] in front"),
        (
            'wallet:\n  descriptor: "wpkh(',
            'firmware: 5.6.1\nwallet:\n  descriptor: "tr(',
            "firmware 5.6.1 cannot spend Taproot",
        ),
        (
            "wallet:",
            "firmware: 5.0\nwallet:",
            "firmware: unknown firmware '5.0': choose from 4.2.0,",
        ),
        ("wallet:", "wallet:\n  descriptor_file: a.txt", "descriptor or descriptor_file, not both"),
        ('descriptor: "', 'descriptor_file: a.txt # "', "wallet.descriptor_file: cannot read"),
        ("wallet:", "wallet:\n  fingerprint: 00000001", "the wallet's keys are of 73C5DA0A, not"),
        ("policy:", "policy:\n  hash: 1234", "policy.hash: a policy's hash is 64 hexadecimal"),
        ("wallet:", "redis: redis://a\nredis_env: B\nwallet:", "give redis or redis_env, not both"),
        ("wallet:", "redis: redis://a\nturn_dir: b\nwallet:", "a directory or in Redis, not both"),
        (
            "wallet:",
            "cookie_env: A\ncookie_file: b\nwallet:",
            "cookie_env or cookie_file, not both",
        ),
        ("wallet:", "access: {client_id_env: A}\nwallet:", "access: give client_secret_env or"),
        ("wallet:", "public_url: example.com\nwallet:", "public_url: it must start with http"),
        ("url: http://127.0.0.1:9823", "", "`url` is missing"),
        ("url: ", "url:\xa0", "the file has a no-break space"),
        ("wallet:", "<<: [1]\nwallet:", "line 3: `<<` takes one mapping"),
        ("wallet:", "? [a]\n: b\nwallet:", "line 3: a key must be plain text"),
        ("wallet:", f"a: {'[' * 21}{']' * 21}\nwallet:", "nested too deeply: more than 20 levels"),
        ("wallet:", f"{LAUGHS}wallet:", "more than 20,000 values, with its aliases"),
        (
            "wallet:",
            f"a: &a {'x' * 20_000}\nb: [{'*a, ' * 60}]\nwallet:",
            "more than 1,000,000 characters",
        ),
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


def test_the_shorthand_stands_for_two_rules_and_its_message_paths_siblings():
    [deployment] = load_deployments(SAMPLE_CONFIG)
    assert deployment.policy == expecting(TWO_TIER | {"set_sl": None, "allow_sl": None}).policy
    assert (deployment.source, deployment.message_path) == (
        PolicySource.SHORTHAND,
        "m/84h/1h/0h/0/0",
    )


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


@pytest.mark.parametrize(
    ("wallet", "chain", "firmware"),
    [
        ("p2pkh", "BTC", "4.2.0"),
        ("p2sh-p2wpkh", "XTN", "5.4.5"),
        ("vault", "BTC", "5.6.1"),
        ("p2tr", "XTN", "6.6.0X"),
    ],
)
@pytest.mark.parametrize("source", ["descriptor", "fixtures"])
async def test_other_wallets(tmp_path, wallet, chain, firmware, source):
    named = {"wallet": "vault" if wallet == "vault" else "1"}
    policy = TWO_TIER | {
        "msg_paths": ["any"],
        "rules": [rule | named for rule in TWO_TIER["rules"]],
    }
    multisig = [multisig_setup(chain=chain, firmware=firmware)]
    bunker = FakeBunker(policy=policy, chain=chain, multisig=multisig, firmware=firmware)
    for name, sats in ("small", 9_000), ("large", 90_000):
        (tmp_path / f"{name}.psbt").write_bytes(bunker.psbt(sats, wallet=wallet))
    if source == "descriptor":
        path = write_config(tmp_path, policy, descriptor=bunker.descriptor(wallet))
    else:
        path = write_config(
            tmp_path, policy, "fixtures: {small: small.psbt, large: large.psbt}", descriptor=""
        )
    only = ["message_signing", "rule1_with_totp_signs", "rule2_auto_approves"]
    result = await validate(load_deployments(path)[0], bunker, only=only)
    assert (result.code, bunker.device.hsm.spent) == (
        0,
        [10_001, 1] if source == "descriptor" else [90_000, 9_000],
    )
    assert ("a signature on it is real" in result.outcomes["rule1_with_totp_signs"].seen) == (
        source == "fixtures"
    )


async def test_a_summary_in_other_units_is_the_same_policy(tmp_path):
    policy = {
        "notes": "\nTransactions:\n- Rule #1: x",
        "rules": [{"max_amount": 12_345, "whitelist": PAYEES}],
    }
    for shown in "12345 sats", "123.45 bits", "0.12345 mXTN", "12346 sats":
        bunker = FakeBunker(policy=policy)
        bunker.device.hsm._summary = bunker.device.hsm._summary.replace("0.00012345 XTN", shown)
        bunker.poll()
        result = await validate(
            load_deployments(write_config(tmp_path, policy))[0], bunker, passive=True
        )
        assert result.code == (shown == "12346 sats")


def test_a_descriptor_in_a_file_beside_the_config(tmp_path):
    descriptor = FakeBunker().descriptor()
    (tmp_path / "wallet.txt").write_text(f"# Receive and change\r\n{descriptor}\r\n", "utf-8-sig")
    [deployment] = load(
        tmp_path, SAMPLE.replace('descriptor: "', 'descriptor_file: wallet.txt # "')
    )
    assert deployment.wallet == load_deployments(SAMPLE_CONFIG)[0].wallet


def test_a_bunker_without_keys_of_its_own_is_not_left_out(tmp_path):
    more = "bunkers:\n  main:\n  spare:\n    url: http://127.0.0.1:2\n"
    deployments = load_deployments(write_config(tmp_path, TWO_TIER, more))
    urls = {each.name: each.url for each in deployments}
    assert urls == {"main": "http://127.0.0.1:1", "spare": "http://127.0.0.1:2"}


def test_a_pinned_firmware_must_load_the_policy(tmp_path):
    policy = {"rules": [{"patterns": ["EQ_OUT_AMOUNTS"]}]}
    assert load_deployments(write_config(tmp_path, policy, "firmware: 6.6.0X"))
    with pytest.raises(ConfigError, match=r"on firmware 4\.2\.0: Unknown item: patterns"):
        load_deployments(write_config(tmp_path, policy, "firmware: 4.2.0"))


def test_a_policy_that_only_edge_loads_needs_no_pin(tmp_path):
    [deployment] = load_deployments(write_config(tmp_path, {"share_addrs": ["msas"]}))
    assert deployment.policy.firmware.release == "6.6.0X"


@pytest.mark.parametrize("written", ["{0}", '"{1}"', "[{0}]"])
def test_a_pinned_hash_stays_text_in_any_case(tmp_path, written):
    digits = "0" * 62 + "e1"
    line = "policy:\n  hash: " + written.format(digits, digits.upper())
    [deployment] = load(tmp_path, SAMPLE.replace("policy:", line))
    assert deployment.pinned_hashes == (digits,)


def test_the_turns_place_reaches_the_client(tmp_path, monkeypatch):
    monkeypatch.setattr("bunker_contract.config.deployment.BunkerClient", lambda url, **all: all)
    monkeypatch.setenv("TURNS_URL", "redis://:password@127.0.0.1:1")
    [deployment] = load(tmp_path, SAMPLE + "turn_dir: turns")
    assert deployment.client()["turn_dir"] == tmp_path / "turns"
    for line in "redis_env: TURNS_URL", "redis: redis://:password@127.0.0.1:1":
        [deployment] = load(tmp_path, SAMPLE + line)
        assert deployment.client()["redis"] == "redis://:password@127.0.0.1:1"
        assert "password@" not in repr(deployment)


@pytest.mark.parametrize(
    "content",
    [
        f"{ALICE_SECRET}\r\n".encode("utf-16"),
        b"jbsw y3dp ehpk 3pxp\n",
        f"otpauth://totp/Coldcard:alice?secret={ALICE_SECRET}&issuer=Coldcard\n".encode(
            "utf-8-sig"
        ),
    ],
    ids=["UTF-16", "in groups", "URI"],
)
def test_a_totp_secret_as_people_keep_it(tmp_path, content):
    [deployment] = load_deployments(write_config(tmp_path, TWO_TIER))
    (tmp_path / "alice.txt").write_bytes(content)
    assert deployment.credentials()["alice"].secret == ALICE_SECRET


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"A" * 16_385, "alice.txt is larger than 16,384 bytes"),
        (b"\xe9t\xe9", "alice.txt is not UTF-8 or UTF-16 text"),
        (b"\n", "alice.txt is empty"),
        (f"otpauth://totp/a?secret={ALICE_SECRET}&digits=8".encode(), "digits"),
    ],
    ids=["large", "Latin-1", "empty", "eight digits"],
)
def test_a_secret_file_that_is_of_no_use(tmp_path, content, words):
    [deployment] = load_deployments(write_config(tmp_path, TWO_TIER))
    (tmp_path / "alice.txt").write_bytes(content)
    with pytest.raises(ConfigError, match=f"^users.alice.totp_secret_file: .*{words}"):
        deployment.credentials()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ALICE_TOTP_SECRET", "A\n    totp_secret: hunter2\n    totp_secret: hunter2"),
        ("url: http://127.0.0.1:9823", "url: ftp://me:hunter2@127.0.0.1"),
        ("wallet:", "proxy: ftp://me:hunter2@127.0.0.1\nwallet:"),
        ("wallet:", "headers_env: {'bad name': PASSWORD}\nwallet:"),
        ("ALICE_TOTP_SECRET", "PASSWORD"),
    ],
)
def test_no_traceback_shows_a_secret(tmp_path, monkeypatch, old, new):
    monkeypatch.setenv("PASSWORD", "hunter2")
    (tmp_path / "config.yaml").write_text(SAMPLE.replace(old, new))
    with pytest.raises(ConfigError) as caught:
        use(tmp_path / "config.yaml")
    caught.traceback = caught.traceback[1:]
    assert "hunter2" not in str(caught.getrepr(showlocals=True, funcargs=True, style="long"))


def use(path):
    [deployment] = load_deployments(path)
    deployment.client()
    deployment.credentials()


def test_a_config_of_version_1_opens_whole(tmp_path):
    (tmp_path / "policy.json").write_text(json.dumps(TWO_TIER))
    (tmp_path / "small.psbt").write_bytes(FakeBunker().psbt(9))
    east, west = load(tmp_path, (FIXTURES / "formats/config-1.yaml").read_text())
    assert (east.name, east.url, west.url) == (
        "east",
        "http://127.0.0.1:9823",
        "https://west.invalid",
    )
    assert east.policy.rules == west.policy.rules
    assert (east.message_path, list(east.fixtures)) == ("m/84h/1h/0h/0/0", ["small"])
    assert (east.chain, east.fingerprints, east.wallet.name) == ("XTN", ["73C5DA0A"], "hot")
    assert {name: user.mode for name, user in west.users.items()} == {
        "alice": "totp",
        "carol": "password",
    }
    assert list(west.headers) == ["X-Token", "CF-Access-Client-Id", "CF-Access-Client-Secret"]
    assert (west.cookie.file, west.public_url) == (
        tmp_path / "cookie.txt",
        "https://public.invalid",
    )
    assert west.network == {
        "proxy": "socks5h://127.0.0.1:9050",
        "ca_file": tmp_path / "ca.pem",
        "timeout": 45,
    }
