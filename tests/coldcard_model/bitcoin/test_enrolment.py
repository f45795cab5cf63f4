"""What each firmware enrols as a multisig wallet, and what it says of the rest."""

import json
import re

import pytest
from embit import base58

from coldcard_model import DeviceError, NotModelled
from coldcard_model.bitcoin import paths
from coldcard_model.bitcoin.descriptors import checksum
from coldcard_model.bitcoin.enrolment import enrol, read_wallet
from fake_bunker import FakeBunker, SetupError, multisig_setup
from fake_bunker.builders.accounts import stranger
from tests.coldcard_model.review.kit import EDGE, KEYS, MK3, NEW, OLD

FILE = multisig_setup()
SIGNERS = [KEYS, stranger(1), stranger(2)]
US, COSIGNER, THIRD = (each.fingerprint.hex().upper() for each in SIGNERS)
ACCOUNT = "m/48h/1h/0h/2h"
DESCRIPTOR = json.loads(multisig_setup(firmware="6.6.0X"))["desc"]
VAULT = "vault: 2 of 3 p2wsh"
UNNAMED = "2-of-3: 2 of 3 p2wsh"
BAD_NAME = "name must be ascii, 1..20 long"
BAD_STEPS = "Invalid subderivation path - only 0/* or <0;1>/* allowed"
UNSUPPORTED = "Unsupported descriptor. Supported: sh(), sh(wsh()), wsh()."
MINISCRIPT = (
    "fake-bunker does not model miniscript and Taproot wallets, only multi() and sortedmulti()"
)


def xpub(signer, path=ACCOUNT, chain="XTN"):
    return SIGNERS[signer].xpub(paths.parse(path), chain)


def as_version(key, version):
    return base58.encode_check(bytes.fromhex(version) + base58.decode_check(key)[4:])


def loaded(text, firmware):
    try:
        wallet = read_wallet(text, KEYS, "XTN", firmware)
    except (DeviceError, NotModelled) as error:
        return str(error)
    return "{}: {} of {} {}".format(wallet.name, *wallet.quorum, wallet.descriptor.form)


def file(old, new):
    assert old in FILE
    return FILE.replace(old, new)


def bip45(*lines):
    return "\n".join(line.format(*(xpub(n, "m/45h") for n in range(3))) for line in lines)


def row(name, text, usual, mk3=None, old=None):
    return pytest.param(text, [mk3 or old or usual, old or usual, usual], id=name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        row("plain", FILE, VAULT),
        row("Windows lines", FILE.replace("\n", "\r\n"), VAULT),
        row("a byte order mark hides the first label", "\ufeff" + FILE, UNNAMED),
        row("labels in any case", file("Policy", "POLICY").replace(US, US.lower()), VAULT),
        row("comments", "# Name: no\n#1 Name: no\n" + file("vault", "vault # ours"), VAULT),
        row("a numbered name", file("vault", "vault #2"), "vault #2: 2 of 3 p2wsh"),
        row("a colon in the name", file("vault", "a: b"), "a: b: 2 of 3 p2wsh"),
        row("unknown lines", FILE + "Note: hello\nexported: today\nhello\n", VAULT),
        row("a space before the colon", file("Name:", "Name :"), UNNAMED),
        row("20 characters", file("vault", "v" * 20), "v" * 20 + ": 2 of 3 p2wsh"),
        row("21 characters", file("vault", "v" * 21), BAD_NAME),
        row("an accent", file("vault", "Zürich"), BAD_NAME, mk3="Zürich: 2 of 3 p2wsh"),
        row("a tab in the name", file("vault", "a\tb"), BAD_NAME, mk3="a\tb: 2 of 3 p2wsh"),
        row(
            "a name like a descriptor",
            file("vault", "Cash(1)"),
            UNSUPPORTED,
            mk3="Cash(1): 2 of 3 p2wsh",
        ),
        row("2/3", file("2 of 3", "2/3"), VAULT),
        row("no policy", file("Policy: 2 of 3\n", ""), "vault: 3 of 3 p2wsh"),
        *(
            row(f"policy {p}", file("2 of 3", p), "bad policy line")
            for p in ("2", "0 of 3", "4 of 3", "2 of 16")
        ),
        row("a key too few", file("2 of 3", "2 of 15"), "wrong # of xpubs, expect 15"),
        row(
            "sixteen keys", file("Policy: 2 of 3\n", "") + f"{THIRD}: {xpub(2)}\n" * 13, "M/N range"
        ),
        row("no format", file("Format: p2wsh\n", ""), "vault: 2 of 3 p2sh"),
        row("the old name of a format", file("p2wsh", "P2WSH-P2SH"), "vault: 2 of 3 p2sh-p2wsh"),
        row("Taproot", file("p2wsh", "p2tr"), "bad format line"),
        row("no keys", "Name: vault\n", "need xpubs"),
        row("no derivation", re.sub("Derivation.*\n", "", FILE), "empty deriv"),
        row("a blank derivation", re.sub("m/48.*", "", FILE), "bad derivation line: blank"),
        row("a bad derivation", file("/0'/", "//"), "bad derivation line: empty path component"),
        row("a short derivation", file("/2'", ""), f"deriv 3 != 4 xpub depth (xfp={US})"),
        row(
            "another account",
            file("/0'/", "/1'/"),
            f"[{US}/48h/1h/1h/2h] wrong pubkey",
            mk3=f"(m={US})/48'/1'/1'/2' wrong pubkey",
        ),
        row(
            "a derivation for each key",
            file(f"{THIRD}: {xpub(2)}", f"Derivation: m/7/7\n{THIRD}: {xpub(2, 'm/7/7')}"),
            VAULT,
        ),
        row("a Vpub", file(xpub(1), as_version(xpub(1), "02575483")), VAULT),
        row("words around a key", file(xpub(1), f"key {xpub(1)}/0/*"), VAULT),
        row("a typo in a key", file(xpub(1), xpub(1)[:-1] + "1"), "unable to parse xpub"),
        row("a private key", file(xpub(1), "tprv" + xpub(1)[4:]), "unable to parse xpub"),
        row(
            "a mainnet key",
            file(xpub(1), xpub(1, chain="BTC")),
            "wrong chain",
            mk3="Assertion multisig.py:719",
        ),
        row("a zero fingerprint", file(THIRD, "00000000"), "need fingerprint"),
        row("a bare key", file(f"{THIRD}: ", ""), "need fingerprint"),
        row("bare keys one step deep", bip45("{0}", "{1}"), "2-of-2: 2 of 2 p2sh"),
        row(
            "one step, and its origin",
            bip45("Derivation: m/45'", US + ": {0}"),
            "1-of-1: 1 of 1 p2sh",
        ),
        row("one step from another seed", bip45("{0}", THIRD + ": {1}"), "xfp depth=1 wrong"),
        row(
            "another step",
            bip45("Derivation: m/46h", "{0}"),
            "m/45h != m/46h",
            mk3="m/45' != m/46'",
        ),
        row("without us", file(US, "AAAAAAAA"), "my key not included"),
        row(
            "with us twice",
            file(f"{THIRD}: {xpub(2)}", f"{US}: {xpub(0)}"),
            "my key included more than once",
            mk3="Assertion multisig.py:695",
        ),
        row("a fingerprint twice", file(THIRD, COSIGNER), "dup XFP"),
        row("a key twice", file(xpub(2), xpub(1)), "same key under two XFPs", old=VAULT),
        row(
            "our key as a cosigner's",
            file(f"{THIRD}: {xpub(2)}", f"Derivation: m/7/7\n{THIRD}: {xpub(0, 'm/7/7')}"),
            f"[{THIRD}] is our key",
            old=VAULT,
        ),
    ],
)
def test_set_up_files(text, expected):
    assert [loaded(text, firmware) for firmware in (MK3, OLD, NEW)] == expected


def named(descriptor=DESCRIPTOR, name="vault"):
    return json.dumps({"name": name, "desc": descriptor})


def changed(old, new, count=-1):
    assert old in DESCRIPTOR
    return named(DESCRIPTOR.replace(old, new, count))


def third_key(expression):
    return changed(f"[{THIRD.lower()}/48h/1h/0h/2h]{xpub(2)}", expression)


def wallet_policy(*numbers):
    template = "wsh(sortedmulti(2," + ",".join(f"@{number}/**" for number in numbers) + "))"
    keys = re.findall(r"\[.*?\]\w+", DESCRIPTOR)
    return json.dumps({"name": "vault", "desc_template": template, "keys_info": keys})


def both(name, text, usual, edge=None):
    return pytest.param(text, [usual, usual, edge or usual], id=name)


SUM = checksum(DESCRIPTOR)
ON_LINES = "# a comment\n" + DESCRIPTOR.replace(",", ",\n\t# another\n\t") + f"#{SUM}\n"
NO_DESC = "'desc' key required"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        both("in JSON", named(), VAULT),
        both("alone", DESCRIPTOR, UNNAMED, f"{SUM}: 2 of 3 p2wsh"),
        both("on several lines", ON_LINES, UNNAMED, f"{SUM}: 2 of 3 p2wsh"),
        both(
            "a wrong checksum", DESCRIPTOR + "#qqqqqqqq", f"Wrong checksum qqqqqqqq, expected {SUM}"
        ),
        both("wrapped", named(f"sh({DESCRIPTOR})"), "vault: 2 of 3 p2sh-p2wsh"),
        both("legacy", changed("wsh(", "sh("), "vault: 2 of 3 p2sh"),
        both("a set-up file", FILE, VAULT, "Invalid descriptor"),
        both("a bracket too few", named(DESCRIPTOR[:-1]), VAULT, "Invalid descriptor"),
        both("no desc", '{"name": "vault"}', NO_DESC),
        both("a list", "[]", NO_DESC),
        both("an empty desc", named(""), "'desc' empty"),
        both("a name of 1", named(name="v"), "'name' length"),
        both("a name of 30", named(name="v" * 30), BAD_NAME, "v" * 30 + ": 2 of 3 p2wsh"),
        both("a name of 31", named(name="v" * 31), BAD_NAME, "name len"),
        both("a name of 41", named(name="v" * 41), "'name' length"),
        both("an accent", named(name="Zürich"), BAD_NAME, "must be ascii printable"),
        both("BIP-388", wallet_policy(0, 1, 2), NO_DESC, VAULT),
        both("BIP-388, out of order", wallet_policy(0, 2, 1), NO_DESC, "Out of order"),
        both("BIP-388, a key unused", wallet_policy(0, 1), NO_DESC, "Invalid policy"),
        both(
            "unsorted",
            changed("sortedmulti", "multi"),
            'Unsorted multisig "multi(...)" not allowed',
            VAULT,
        ),
        both(
            "4 of 3",
            changed("(2,", "(4,"),
            "M must be <= N: got M=4 and N=3",
            "M must be <= N: 1 <= M <= 3, got 4",
        ),
        both("0 of 3", changed("(2,", "(0,"), "M/N range", "M must be <= N: 1 <= M <= 3, got 0"),
        both("receiving only", changed("<0;1>", "0"), VAULT),
        both("change only", changed("<0;1>", "1"), BAD_STEPS, "need multipath"),
        both("no steps", changed("/<0;1>/*", ""), BAD_STEPS, VAULT),
        both("one address", changed("/*", "/5"), BAD_STEPS, "All keys must be ranged"),
        both("hardened", changed("/*", "/*h"), "Cannot use hardened sub derivation path"),
        both("other branches", changed("<0;1>", "<2;3>"), BAD_STEPS, VAULT),
        both("crossed branches", changed("<0;1>", "<1;0>", 1), VAULT, "Non-disjoint multipath"),
        both(
            "three steps",
            changed("/<0;1>", "/0/<0;1>"),
            BAD_STEPS,
            "fake-bunker does not model keys with more than two steps after the xpub",
        ),
        both(
            "no origin",
            third_key(xpub(2)),
            f"Key origin info is required for {xpub(2)}/<0;1>/*",
            VAULT,
        ),
        both(
            "a Vpub",
            changed(xpub(1), as_version(xpub(1), "02575483")),
            "Only extended public keys are supported",
            VAULT,
        ),
        both(
            "a plain key",
            changed(xpub(1), "02" * 33),
            "Only extended public keys are supported",
            "only extended pubkeys allowed",
        ),
        both("a mainnet key", changed(xpub(1), xpub(1, chain="BTC")), "wrong chain"),
        both(
            "a short origin",
            changed("/2h]", "]"),
            f"deriv 3 != 4 xpub depth (xfp={US})",
            f"deriv len != xpub depth (xfp={US})",
        ),
        both("another account", changed("/0h/", "/1h/"), f"[{US}/48h/1h/1h/2h] wrong pubkey"),
        both(
            "one step from another seed",
            third_key(f"[aaaaaaaa/45h]{xpub(2, 'm/45h')}"),
            "xfp depth=1 wrong",
        ),
        both("a master key", third_key(f"[{THIRD}]{xpub(2, 'm')}"), VAULT),
        both(
            "another's master key",
            third_key(f"[aaaaaaaa]{xpub(2, 'm')}"),
            VAULT,
            "master xfp mismatch",
        ),
        both(
            "without us",
            changed(US.lower(), "aaaaaaaa"),
            "my key not included",
            f"My key {US} missing in descriptor.",
        ),
        both(
            "with us twice",
            third_key(f"[{US}/7/7]{xpub(0, 'm/7/7')}"),
            "my key included more than once",
            VAULT,
        ),
        both("one key", named(f"wpkh([{US}/7/7]{xpub(0, 'm/7/7')}/0/*)"), UNSUPPORTED, MINISCRIPT),
        both("miniscript", named(f"wsh(and_v(v:pk({xpub(0)}),older(5)))"), UNSUPPORTED, MINISCRIPT),
        both("a script path", named(f"tr({xpub(1)},pk({xpub(0)}))"), UNSUPPORTED, MINISCRIPT),
    ],
)
def test_descriptors(text, expected):
    assert [loaded(text, firmware) for firmware in (OLD, NEW, EDGE)] == expected


def test_the_mk3_reads_no_descriptor_and_edge_no_key_twice():
    assert loaded(DESCRIPTOR, MK3) == "need fingerprint"
    assert loaded(changed(xpub(2), xpub(1)), EDGE) == "Insane"


def test_a_file_and_its_descriptor_are_one_wallet():
    wallet = read_wallet(FILE, KEYS, "XTN", NEW)
    assert wallet == read_wallet(named(), KEYS, "XRT", EDGE)
    assert wallet.descriptor_text == f"{DESCRIPTOR}#{SUM}"


def names_after(firmware, *texts):
    wallets = []
    try:
        for text in texts:
            wallets = enrol(wallets, read_wallet(text, KEYS, "XTN", firmware, wallets), firmware)
    except DeviceError as error:
        return error.problem.name
    return [wallet.name for wallet in wallets]


REORDERED = "\n".join([*FILE.splitlines()[:4], *FILE.splitlines()[:3:-1]])
NAMELESS = [file("Name: vault\n", "").replace("p2wsh", f) for f in ("p2wsh", "p2sh", "p2sh-p2wsh")]


@pytest.mark.parametrize(
    ("texts", "mk3", "old", "new"),
    [
        ([FILE, FILE], "DUPLICATE_WALLET", "DUPLICATE_WALLET", "DUPLICATE_WALLET"),
        ([FILE, file("vault", "safe")], ["safe"], ["safe"], "DUPLICATE_WALLET"),
        ([FILE, file("2 of", "1 of")], ["vault"] * 2, ["vault"] * 2, "DUPLICATE_NAME"),
        ([FILE, REORDERED], ["vault"] * 2, "DUPLICATE_WALLET", "DUPLICATE_WALLET"),
        (NAMELESS, ["2-of-3"] * 3, ["2-of-3"] * 3, ["2-of-3", "2-of-3 #2", "2-of-3 #3"]),
    ],
)
def test_a_second_wallet(texts, mk3, old, new):
    assert [names_after(firmware, *texts) for firmware in (MK3, OLD, NEW)] == [mk3, old, new]


@pytest.mark.parametrize(
    ("firmware", "text", "complaint"),
    [
        ("5.6.1", file("vault", "Company treasury vault 2024"), "has 27 characters, of at most 20"),
        ("4.2.0", multisig_setup(chain="BTC"), "the device is on XTN, and a key is not"),
        ("6.6.0X", FILE, "enrols wallets as descriptors, and takes no set-up file"),
    ],
    ids=["name", "chain", "format"],
)
def test_the_fake_says_why_it_cannot_be_set_up(firmware, text, complaint):
    with pytest.raises(SetupError, match=complaint):
        FakeBunker(firmware=firmware, multisig=[text])
