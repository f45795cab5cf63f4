"""Settings that cannot work are refused at once, and no traceback shows a secret."""

import pytest

from bunker_contract import loopback
from ckbunker_client import BunkerClient, ConnectError, Login, Password, SyncBunkerClient
from tests.common.standins import answering, closed_port

SECRET = "".join(["hunt", "er2"])
URL = "http://127.0.0.1:1"


def printed(caught):
    return str(caught.getrepr(style="long", funcargs=True, tbfilter=False, truncate_args=False))


@pytest.mark.parametrize("kind", [BunkerClient, SyncBunkerClient])
@pytest.mark.parametrize(
    ("url", "options", "complaint"),
    [
        (f"ftp://me:{SECRET}@host", {}, "must start with http"),
        (f"http://me:{SECRET}@host:x", {}, "must start with http"),
        ("http://bunker.onion", {"cookie": SECRET}, "needs a proxy"),
        (URL, {"proxy": f"socks4://me:{SECRET}@host:1"}, "a proxy is"),
        (URL, {"headers": {"A": SECRET + "\r\nB: c"}}, "header 'A' holds"),
        (URL, {"headers": {"A: " + SECRET: ""}}, "header 'A' holds"),
        (URL, {"cookie": SECRET + "\nmore"}, "header 'Cookie' holds"),
        ("https://host", {"ca_file": "/nonexistent", "cookie": SECRET}, "cannot use the CA file"),
        (URL, {"redis": f"http://:{SECRET}@host"}, "^redis is a URL such as redis://HOST:6379/0$"),
        (URL, {"redis": f"redis://:{SECRET}@host", "turn_dir": "x"}, "turn_dir or redis, not both"),
        (URL, {"cokie": SECRET}, "unknown option 'cokie'"),
    ],
    ids=lambda value: "",
)
def test_bad_settings(kind, url, options, complaint):
    settings = [url, options]
    del url, options
    with pytest.raises((ValueError, TypeError), match=complaint) as caught:
        kind(settings[0], **settings[1])
    assert SECRET not in printed(caught)


async def test_a_failed_connection_shows_no_secret():
    secrets = {"cookie": SECRET, "headers": {"Token": SECRET}, "login": Login(SECRET, str)}
    dead = await closed_port()
    proxy = {"proxy": dead.replace("http://", f"socks5h://me:{SECRET}@")}
    async with answering(403, {"Set-Cookie": f"X={SECRET}"}) as gate:
        for url, more in (dead, {}), (gate, {}), (gate, proxy):
            client = BunkerClient(url.replace("//", f"//me:{SECRET}@"), **secrets, **more)
            with pytest.raises(ConnectError) as caught:
                async with client:
                    pass
            assert SECRET not in printed(caught) + repr(client)


async def test_an_error_in_the_midst_of_a_request_shows_no_password():
    def broken(frames, replies):
        if any("auth_set_name" in frame for frame in frames):
            del frames
            raise OSError("disk full")

    async with loopback() as pair, pair.new_client(listen=broken) as client:
        with pytest.raises(OSError, match="disk full") as caught:
            await client.submit_psbt(pair.psbt(1), auth=Password("alice", SECRET))
    assert SECRET not in printed(caught)
