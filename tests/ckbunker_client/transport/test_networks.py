"""Real networks, as local stand-ins."""

import ssl
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
import trustme

from ckbunker_client import (
    BunkerClient,
    Cause,
    ConnectError,
    Login,
    SignStatus,
    SyncBunkerClient,
    Totp,
)
from fake_bunker import ALICE_SECRET, app
from tests.common import MESSAGE_PATH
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
        (302, {"Location": "https://gate.invalid/cdn-cgi/access/login/x"}, Cause.ACCESS_GATE),
        (302, {"Location": "/login"}, Cause.LOGIN_REQUIRED),
        (502, {}, Cause.BAD_GATEWAY),
    ],
)
async def test_whatever_answers_in_its_place_is_named(status, headers, cause):
    async with answering(status, headers) as url:
        assert await cause_of(url) is cause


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
    sessions, session = bunker.server().sessions, {}
    sessions.log_in(session)
    cookie = form.format(sessions.write(session))
    assert await pays(bunker, url, cookie=cookie)
    bunker.advance(601)
    assert await cause_of(url, cookie=cookie) is Cause.LOGIN_REQUIRED


def test_the_sync_client_has_the_same_methods():
    def public(kind):
        return {
            name
            for name, value in vars(kind).items()
            if not name.startswith("_") and not isinstance(value, type)
        }

    assert public(SyncBunkerClient) == public(BunkerClient)


def test_the_sync_client_from_several_threads(bunker, sync_bunker_client):
    client = sync_bunker_client
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(client.submit_psbt, [bunker.psbt(1) for _ in range(8)]))
    assert client.submit_psbt(
        bunker.psbt(20_000), auth=Totp("alice", ALICE_SECRET), finalize=True
    ).txid
    assert client.sign_message("hello", MESSAGE_PATH) and client.preview(bunker.psbt(1))
    assert next(client.status_updates()).hsm.approvals == client.status().hsm.approvals == 9
    client.close()
    with pytest.raises(RuntimeError, match="closed"):
        client.status()


def test_a_blocking_callback_does_not_outlast_the_timeout(bunker, sync_bunker_client):
    bunker.reset({"policy": {"rules": [{"local_conf": True}]}})
    assert sync_bunker_client.submit_psbt(bunker.psbt(1), confirm=bunker.local_code)
    person = Event()
    result = sync_bunker_client.submit_psbt(
        bunker.psbt(1), confirm=lambda code: person.wait(), timeout=0.05
    )
    person.set()
    assert result.status is SignStatus.TIMEOUT
