"""Real networks, as local stand-ins."""

import re
import ssl

import pytest
import trustme

from ckbunker_client import (
    BunkerClient,
    Cause,
    ConnectError,
    Login,
)
from fake_bunker import app
from tests.common.standins import answering, closed_port, listening, reverse_proxy, socks5_proxy

TOKEN = {"CF-Access-Client-Id": "id", "CF-Access-Client-Secret": "a service token"}


@pytest.fixture
async def url(bunker):
    async with app.serve(bunker) as url:
        yield url


async def pays(bunker, url, **options):
    async with BunkerClient(url, **options) as client:
        return await client.submit_psbt(bunker.psbt(1))


async def cause_of(url, **options):
    with pytest.raises(ConnectError) as caught:
        async with BunkerClient(url, **options):
            pass
    return caught.value.cause


async def test_a_bare_ip_address_with_proxy_variables_set(bunker, url, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy", "ws_proxy", "all_proxy"):
        monkeypatch.setenv(name, await closed_port())
    assert await pays(bunker, url)


async def test_https_with_a_private_ca(bunker, url, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    async with reverse_proxy(url, [], tls=context) as port:
        assert await pays(bunker, f"https://127.0.0.1:{port}", ca_file=tmp_path / "ca.pem")
        assert await cause_of(f"https://127.0.0.1:{port}") is Cause.TLS


@pytest.mark.parametrize("slash", ["", "/"])
async def test_a_path_prefix_and_access_headers_are_on_every_request(bunker, url, slash):
    heads = []
    async with reverse_proxy(url, heads, prefix="/hsm/one") as port:
        assert await pays(bunker, f"http://127.0.0.1:{port}/hsm/one{slash}", headers=TOKEN)
    assert any("Upgrade: websocket" in head for head in heads)
    assert all(
        head.startswith("GET /hsm/one/") and "Secret: a service token" in head for head in heads
    )


@pytest.mark.parametrize("scheme", ["socks5h", "socks5"])
async def test_tor_resolves_the_name_for_both_connections(bunker, url, scheme):
    names = []
    async with socks5_proxy(url, names) as port:
        assert await pays(bunker, "http://bunker.onion", proxy=f"{scheme}://127.0.0.1:{port}")
    assert names == ["bunker.onion"] * 2


async def test_a_dead_proxy_is_never_gone_round(bunker, url):
    assert (
        await cause_of(url, proxy=(await closed_port()).replace("http", "socks5h")) is Cause.PROXY
    )
    assert not bunker.journal.entries


async def test_nothing_follows_a_redirect():
    requests = []
    async with (
        answering(200, requests=requests) as elsewhere,
        answering(302, {"Location": elsewhere}) as url,
    ):
        assert await cause_of(url, headers=TOKEN, cookie="secret") is Cause.REDIRECTED
    assert requests == []


@pytest.mark.parametrize("header", ["Upgrade:", "Cookie:"])
async def test_a_blocked_upgrade_is_diagnosed(url, header):
    async with reverse_proxy(url, [], drop_header=header) as port:
        assert await cause_of(f"http://127.0.0.1:{port}") is Cause.UPGRADE_BLOCKED


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (200, {}, Cause.NOT_A_BUNKER),
        (404, {}, Cause.NOT_A_BUNKER),
        (403, {}, Cause.ACCESS_GATE),
        (403, {"CF-Mitigated": "challenge"}, Cause.BOT_CHALLENGE),
        (500, {}, Cause.BUNKER_ERROR),
        (302, {"Location": "http://["}, Cause.REDIRECTED),
        (302, {"Location": "https://gate.invalid/cdn-cgi/access/login/x"}, Cause.ACCESS_GATE),
        (302, {"Location": "/login"}, Cause.LOGIN_REQUIRED),
        (502, {}, Cause.BAD_GATEWAY),
    ],
)
async def test_whatever_answers_in_its_place_is_named(status, headers, cause):
    async with answering(status, headers) as url:
        assert await cause_of(url) is cause


@pytest.mark.parametrize(
    ("own", "agent"), [({}, "ckbunker-client"), ({"user-agent": "payouts/2"}, "payouts/2")]
)
async def test_the_upgrade_carries_the_same_headers_as_the_page(bunker, url, own, agent):
    heads = []
    async with reverse_proxy(url, heads) as port:
        assert await pays(bunker, f"http://me:p%40ss@127.0.0.1:{port}", headers=own)
    assert any("Upgrade: websocket" in head for head in heads)
    for head in heads:
        assert re.findall(r"(?i)user-agent: (\S+)", head) == [agent]
        assert re.findall(r"Host: (\S+)", head) == [f"127.0.0.1:{port}"]
        assert "Authorization: Basic bWU6cEBzcw==" in head


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (b"HTTP/1.0 403 Forbidden\r\n\r\nno length", Cause.ACCESS_GATE),
        (b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 502 Bad\r\n\r\n", Cause.BAD_GATEWAY),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut", Cause.CONNECTION_LOST),
        (b"HTTP/1.1 502 Bad\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", Cause.BAD_GATEWAY),
        (b"HTTP/1.1 502 Bad\r\n\r\n" + bytes(5 << 20), Cause.NOT_A_BUNKER),
        (b"", Cause.CONNECTION_LOST),
    ],
    ids=["HTTP 1.0", "interim", "cut short", "chunked", "huge", "nothing"],
)
async def test_every_way_of_ending_an_answer(answer, cause):
    async def reply(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(answer)
        await writer.drain()

    async with listening(reply) as port:
        assert await cause_of(f"http://127.0.0.1:{port}") is cause


async def test_a_challenge_to_the_upgrade_alone_is_named(url):
    challenge = b"HTTP/1.1 403 Forbidden\r\ncf-mitigated: challenge\r\nContent-Length: 0\r\n\r\n"
    async with reverse_proxy(url, [], answer_upgrade=challenge) as port:
        assert await cause_of(f"http://127.0.0.1:{port}") is Cause.BOT_CHALLENGE


async def test_nothing_listening_and_something_that_is_not_http():
    async def babble(reader, writer):
        writer.write(b"SSH-2.0-x\r\n\r\n")
        await reader.read()

    assert await cause_of(await closed_port()) is Cause.UNREACHABLE
    async with listening(babble) as port:
        assert await cause_of(f"http://127.0.0.1:{port}") is Cause.NOT_A_BUNKER


@pytest.mark.bunker(mode="login")
async def test_a_password_logs_in_again_when_the_session_idles_out(bunker, url):
    images = []

    def read(image):
        images.append(image)
        return bunker.captcha

    assert await cause_of(url, login=Login("wrong", read)) is Cause.LOGIN_FAILED
    async with BunkerClient(url, login=Login("test1234", read)) as client:
        bunker.advance(601)
        assert await client.submit_psbt(bunker.psbt(1))
    assert len(images) == 3 and bunker.captcha.encode() in images[-1]


@pytest.mark.bunker(mode="login")
@pytest.mark.parametrize("form", ["{}", "X={}", "theme=dark; X={}"])
async def test_a_browsers_cookie(bunker, url, form):
    cookie = form.format(bunker.login_cookie())
    assert await pays(bunker, url, cookie=cookie)
    assert await pays(bunker, url, headers={"cookie": "X=" + bunker.login_cookie()})
    bunker.advance(601)
    with pytest.raises(ConnectError, match=r"login_required: .* 10 minutes .* between cron runs: "):
        await pays(bunker, url, cookie=cookie)
