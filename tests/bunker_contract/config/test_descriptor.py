"""Descriptors as wallet programs export them, and as people then paste and save them."""

import json
import re
import textwrap

import pytest

from bunker_contract.config.descriptor import read_descriptor, read_descriptor_file
from bunker_contract.config.wallet import WatchedWallet
from coldcard_model import FIRMWARES, DeviceError
from coldcard_model.bitcoin import paths
from coldcard_model.bitcoin.chain import address_of
from coldcard_model.bitcoin.descriptors import checksum
from coldcard_model.errors import explain
from fake_bunker import DescriptorAccount, FakeBunker, build_psbt, multisig_setup

BUNKER = FakeBunker(multisig=[multisig_setup()])
SINGLE, WRAPPED, LEGACY, TAPROOT, VAULT = map(
    BUNKER.descriptor, ("p2wpkh", "p2sh-p2wpkh", "p2pkh", "p2tr", "vault")
)
XPUB = re.search(r"tpub\w+", SINGLE)[0]
VAULT_KEYS = re.findall(r"\[.*?\]\w+", VAULT)
MAINNET = FakeBunker(chain="BTC").descriptor()


def summed(descriptor):
    return f"{descriptor}#{checksum(descriptor)}"


def steps(descriptor, replacement):
    return summed(descriptor.replace("/<0;1>/*", replacement))


def pair(descriptor):
    return [steps(descriptor, "/0/*"), steps(descriptor, "/1/*")]


def sparrow(descriptor):
    both = f"# Receive and change descriptor (BIP389):\n{summed(descriptor)}\n\n"
    receiving, change = pair(descriptor)
    return f"{both}# Receive descriptor:\n{receiving}\n\n# Change descriptor:\n{change}\n"


def core(*descriptors):
    listed = [
        {"desc": text, "timestamp": 1, "active": True, "internal": bool(n), "range": [0, 999]}
        for descriptor in descriptors
        for n, text in enumerate(pair(descriptor))
    ]
    return json.dumps({"wallet_name": "sh(op)", "descriptors": listed}, indent=2)


def specter(descriptor):
    backup = {"label": "Savings", "blockheight": 9, "descriptor": descriptor, "devices": [{}]}
    return json.dumps(backup).replace("/", "\\/")


def bsms(descriptor, restrictions="/0/*,/1/*", index=0):
    address = address_of(DescriptorAccount(VAULT)(False, index).script, "XTN")
    return f"BSMS 1.0\n{descriptor}\n{restrictions}\n{address}\n"


def generic(with_descriptors):
    def account(descriptor):
        path, xpub = re.search(r"\[\w+(.*)\](\w+)", descriptor).groups()
        section = {"xfp": "0BADF00D", "deriv": "m" + path.replace("h", "'"), "xpub": xpub}
        return section | ({"desc": summed(descriptor)} if with_descriptors else {})

    template = {"desc": f"wsh(sortedmulti(M,{VAULT_KEYS[0]}/0/*,...))"} if with_descriptors else {}
    accounts = {"bip44": account(LEGACY), "bip84": account(SINGLE), "bip48_2": template}
    return json.dumps({"chain": "XTN", "xfp": "73C5DA0A", "account": 0, **accounts})


def pretty(descriptor):
    text = steps(descriptor, "/0/*").replace("multi(", "multi(\n\t# 2 of 3 (threshold)\n\t")
    return "# Coldcard descriptor export\n" + text.replace(",", ",\n\t").replace("))", "\n))")


IMPORT = json.dumps([{"desc": text, "timestamp": "now"} for text in pair(SINGLE)])
POLICY = {
    "name": "vault",
    "desc_template": "wsh(sortedmulti(2,@0/**,@1/**,@2/**))",
    "keys_info": VAULT_KEYS,
}
EXPORTS = {
    "alone": (SINGLE, SINGLE),
    "with its checksum": (summed(SINGLE), SINGLE),
    "Taproot": (summed(TAPROOT), TAPROOT),
    "mainnet": (MAINNET, MAINNET),
    "primes": (summed(SINGLE.replace("h/", "'/")), SINGLE),
    "curly primes": (summed(SINGLE.replace("h/", "'/")).replace("'", "\u2019"), SINGLE),
    "wrapped at 50 columns": (textwrap.fill(summed(VAULT), 50, break_on_hyphens=False), VAULT),
    "wrapped in the checksum": (summed(SINGLE)[:-3] + "\n" + summed(SINGLE)[-3:], SINGLE),
    "the checksum on its own line": (summed(SINGLE).replace("#", "\n#"), SINGLE),
    "a comment after it": (f"{SINGLE} # hot wallet", SINGLE),
    "another commented out": (f"# {VAULT}\n{SINGLE}", SINGLE),
    "only receiving": (steps(SINGLE, "/0/*"), SINGLE),
    "only change": (steps(SINGLE, "/1/*"), SINGLE),
    "no branches": (steps(VAULT, ""), VAULT),
    "other branches": (
        steps(SINGLE, "/4/*") + "\n" + steps(SINGLE, "/5/*"),
        SINGLE.replace("0;1", "4;5"),
    ),
    "unsorted": (VAULT.replace("sorted", ""), VAULT.replace("sorted", "")),
    "Sparrow": (sparrow(SINGLE), SINGLE),
    "Sparrow, multisig": (sparrow(VAULT), VAULT),
    "Sparrow, keys in another order": (
        VAULT + "\n" + f"wsh(sortedmulti(2,{'/0/*,'.join(VAULT_KEYS[::-1])}/0/*))",
        VAULT,
    ),
    "Specter": (specter(steps(VAULT, "/0/*")), VAULT),
    "Specter DIY": ("addwallet My vault&" + VAULT.replace("<0;1>", "{0,1}"), VAULT),
    "Bitcoin Core": (core(LEGACY, WRAPPED, TAPROOT, SINGLE), SINGLE),
    "Bitcoin Core, one account": (core(TAPROOT), TAPROOT),
    "BIP-129": (bsms(steps(VAULT, "/**")), VAULT),
    "BIP-129, unrestricted": (bsms(steps(VAULT, "/*"), "No path restrictions"), VAULT),
    "BIP-388": (json.dumps(POLICY), VAULT),
    "Coldcard, two lines": ("\n".join(pair(SINGLE)), SINGLE),
    "Coldcard, for Core": (f"# Import\n\nSee (docs).\nimportdescriptors '{IMPORT}'\n", SINGLE),
    "Coldcard, a list": (IMPORT, SINGLE),
    "Coldcard, pretty": (pretty(VAULT), VAULT),
    "Coldcard, generic": (generic(True), SINGLE),
    "Coldcard, generic of the Mk3": (generic(False), SINGLE),
    "Coldcard, set-up file": (multisig_setup(), VAULT),
    "Coldcard, Edge": (multisig_setup(firmware="6.6.0X"), VAULT),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_gives_its_wallet(name):
    text, expected = EXPORTS[name]
    wallet = read_descriptor(text)
    assert wallet.text == expected
    assert wallet.chain == ("BTC" if name == "mainnet" else "XTN")
    named = name in ("BIP-388", "Coldcard, set-up file", "Coldcard, Edge")
    assert wallet.name == ("vault" if named else None)


@pytest.mark.parametrize(
    "name", [name for name in EXPORTS if re.search(r"#\w{5}", EXPORTS[name][0])]
)
def test_a_checksum_is_verified_wherever_it_stands(name):
    text, _ = EXPORTS[name]
    with pytest.raises(ValueError, match="does not match its checksum"):
        read_descriptor(text.replace("[73c5da0a", "[73c5da0b"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Sparrow", "Bitcoin Core", "BIP-129", "Coldcard, set-up file"])
def test_a_file_as_windows_saves_it(tmp_path, name, encoding):
    text, expected = EXPORTS[name]
    path = tmp_path / "wallet.txt"
    path.write_text(text.replace("Receive d", "Reçu d"), encoding=encoding, newline="\r\n")
    assert read_descriptor_file(path).text == expected


COMPLAINTS = {
    "does not match its checksum": [summed(SINGLE)[:-1], summed(SINGLE) + "q", SINGLE + "#"],
    "holds no descriptor": ["", "hello", "{}", "abandon " * 11 + "about"],
    "an xpub but no script type": [XPUB, VAULT_KEYS[0], json.dumps({"ExtPubKey": XPUB})],
    "holds a private key": [SINGLE.replace("tpub", "tprv"), f"wpkh({'c' * 52})"],
    "cut short: a closing bracket": [SINGLE[:-1], VAULT[:200]],
    "one closing bracket too many": [SINGLE + ")#qqqqqqqq"],
    "only descriptor is in a comment": [" ".join(sparrow(SINGLE).split())],
    "an xpub has a typo": [SINGLE.replace(XPUB, XPUB[:-1]), SINGLE.replace("DC8", "DC9")],
    "must be an xpub": [f"wpkh([73c5da0a/0]{'02' * 33})"],
    "key 1 lacks its origin": [f"wpkh({XPUB}/0/*)"],
    "key 3 has the placeholder": [VAULT.replace(VAULT_KEYS[2][:9], "[00000000")],
    "8 hex digits": [SINGLE.replace("73c5da0a", "m")],
    "bad path: invalid characters": [SINGLE.replace("84h", "84x")],
    "is 3 steps below its seed, but the path in its .* has 0": [f"wpkh([73c5da0a]{XPUB}/0/*)"],
    "a hardened step follows": [SINGLE.replace("/*", "/*h")],
    "names one address": [SINGLE.replace("<0;1>/*", "0/7")],
    "steps after an xpub": [SINGLE.replace("0;1", "0;1;2")],
    "4 signatures from 3 keys": [VAULT.replace("(2,", "(4,")],
    "mixes mainnet and testnet": [VAULT.replace(VAULT_KEYS[2] + "/<0;1>/*", MAINNET[5:-1])],
    "not modelled": [f"tr({XPUB},pk({XPUB}))", f"wsh(pk({XPUB}))", "addr(tb1q)"],
    r"several wallets \(p2wpkh of 73c5da0a, p2wsh of 73c5da0a\)": [f"{SINGLE}\n{VAULT}"],
    "do not agree on one receiving": [SINGLE + "\n" + steps(SINGLE, "/2/*")],
    "address is not the first": [bsms(steps(VAULT, "/**"), index=1)],
    "not valid JSON: .*, line 1": [specter(SINGLE)[:-1]],
    "nested too deeply": ['{"a":' * 100_000],
    "no Derivation line": [re.sub("Derivation.*", "", multisig_setup())],
    "for 4 signers, and has 3 keys": [multisig_setup().replace("of 3", "of 4")],
    "would refuse this set-up file: bad format line": [multisig_setup().replace("p2wsh", "p2tr")],
    "at most 1,000,000 bytes": [SINGLE + " " * 1_000_000],
}


@pytest.mark.parametrize("complaint", COMPLAINTS)
def test_what_is_missing_is_named(complaint):
    for text in COMPLAINTS[complaint]:
        with pytest.raises(ValueError, match=complaint):
            read_descriptor(text)


def test_a_secret_shows_in_no_error_or_traceback():
    with pytest.raises(ValueError) as caught:
        read_descriptor(SINGLE.replace("tpub", "tprv"))
    assert XPUB[4:30] not in str(caught.getrepr(funcargs=True, style="long"))


def watched(descriptor):
    wallet = read_descriptor(descriptor)
    return WatchedWallet(wallet.account, wallet.chain, "vault")


@pytest.mark.parametrize("release", FIRMWARES)
@pytest.mark.parametrize("descriptor", [SINGLE, WRAPPED, LEGACY, VAULT], ids=lambda text: text[:4])
def test_a_probe_has_change_and_no_warning(descriptor, release):
    wallet = watched(descriptor)
    found = wallet.review(build_psbt(wallet.account, 9_000), FIRMWARES[release])
    assert (found.sats_sent, found.warnings) == (9_000, [])
    assert wallet.enrolled_name == (found.wallet and found.wallet.name)


@pytest.mark.parametrize("release", ["5.6.1", "6.6.0X"])
def test_an_unsorted_wallet_is_known_as_one_whichever_address_happens_to_be_sorted(release):
    keys = [key + "/<0;1>/*" for key in VAULT_KEYS[:2]]
    for order in keys, keys[::-1]:
        wallet = watched(f"wsh(multi(2,{','.join(order)}))")
        psbt = build_psbt(wallet.account, 9_000, inputs=6, change=[9_000] * 6)
        assert wallet.review(psbt, FIRMWARES[release]).sats_sent == 9_000


def test_a_taproot_probe_needs_edge():
    wallet = watched(TAPROOT)
    psbt = build_psbt(wallet.account, 9_000)
    assert wallet.is_taproot and not watched(SINGLE).is_taproot
    assert wallet.review(psbt, FIRMWARES["6.6.0X"]).sats_sent == 9_000
    with pytest.raises(DeviceError) as caught:
        wallet.review(psbt, FIRMWARES["5.6.1"])
    assert "Taproot, which firmware 5.6.1 cannot spend" in explain(caught.value)


def test_public_keys_follow_only_below_the_account():
    path = paths.parse("m/86h/1h/0h/0/3")
    wallet = watched(TAPROOT)
    assert wallet.pubkey_at(path, "73C5DA0A") == BUNKER.device.keys.pubkey(path)
    assert wallet.pubkey_at(path, "73C5DA0B") is None
    assert wallet.pubkey_at(paths.parse("m/86h/1h/0h/0h"), "73C5DA0A") is None
    assert wallet.pubkey_at(paths.parse("m/84h/1h/0h/0/3"), "73C5DA0A") is None
