"""Only Cloudflare Access's own signs show that the public hostname is gated."""

import pytest

from bunker_contract.config import Secret
from bunker_contract.engine.report import Outcome, State
from fake_bunker import TWO_TIER, FakeBunker, app
from tests.common.deployments import expecting, validate
from tests.common.standins import answering, closed_port, listening, socks5_proxy

THROUGH_CLOUDFLARE = {"Server": "cloudflare", "CF-Ray": "1"}
LOGIN = "https://team.cloudflareaccess.com/cdn-cgi/access/login/bunker?kid=1"

REDIRECTED = Outcome(State.PASS, "127.0.0.1 redirects to Cloudflare Access")
CHALLENGED = Outcome(
    State.HELD,
    "127.0.0.1 answers with a Cloudflare bot challenge, which any browser passes and which hides "
    "whether Access is behind it; exempt this machine from the challenge",
)


def gated(code):
    return Outcome(State.PASS, f"127.0.0.1 answers HTTP {code} from Cloudflare Access")


def unknown_gate(code):
    return Outcome(
        State.HELD,
        f"127.0.0.1 answers HTTP {code} with no sign of Access, "
        "so it may refuse only this machine and let others in",
    )


def ungated(seen):
    return Outcome(
        State.FAIL,
        f"127.0.0.1 is {seen}",
        "a redirect to Cloudflare Access, or its own 401 or 403",
        "Take the hostname down or put an Access application in front of it, "
        "then review the device's audit log.",
    )


OWN_PAGE = ungated("exposed: it serves CKBunker's own page to anyone")
OWN_LOGIN = ungated("exposed: the redirect to /login is CKBunker's own")


async def outcome_at(url, **changes):
    deployment = expecting(TWO_TIER, public_url=url, **changes)
    result = await validate(deployment, FakeBunker(), passive=True, only=["public_url_gated"])
    return result.outcomes["public_url_gated"]


@pytest.mark.parametrize(
    ("code", "headers", "text", "outcome"),
    [
        (302, {"Location": LOGIN}, "", REDIRECTED),
        (300, {"Location": LOGIN}, "", REDIRECTED),
        (403, {"Cf-Access-Domain": "bunker.example"}, "", gated(403)),
        (403, {"cf-access-aud": "1"}, "", gated(403)),
        (401, {"WWW-Authenticate": "Cloudflare-Access resource_metadata=x"}, "", gated(401)),
        (403, {}, "<title>Error ・ Cloudflare Access</title>", gated(403)),
        (403, THROUGH_CLOUDFLARE | {"cf-mitigated": "challenge"}, "Just a moment", CHALLENGED),
        (403, THROUGH_CLOUDFLARE, "<title>Access denied | Cloudflare</title>", unknown_gate(403)),
        (401, {"WWW-Authenticate": "Basic"}, "", unknown_gate(401)),
        (200, {}, "window.WEBSOCKET_URL".center(900_000), OWN_PAGE),
        (403, {"cf-access-aud": "1"}, '<input name="captcha">', OWN_PAGE),
        (302, {"Location": "/login"}, "", OWN_LOGIN),
        (302, {"Location": "/login?next=/cdn-cgi/access/login"}, "", OWN_LOGIN),
        (
            302,
            {"Location": "https://elsewhere.invalid/"},
            "",
            ungated("not gated by Access: it redirects to elsewhere.invalid"),
        ),
        (400, {"Location": LOGIN}, "", ungated("not gated by Access: it answers HTTP 400")),
        (302, {}, "", ungated("not gated by Access: it answers HTTP 302")),
        (200, {"cf-access-aud": "1"}, "", ungated("not gated by Access: it answers HTTP 200")),
        (
            301,
            {"Location": "/again"},
            "",
            Outcome(State.HELD, "127.0.0.1 keeps redirecting to itself"),
        ),
    ],
    ids=lambda value: type(value).__name__,
)
async def test_what_a_stranger_is_answered(code, headers, text, outcome):
    requests = []
    secret = Secret("token", value="a service token")
    async with answering(code, headers, text, requests) as url:
        with_password = url.replace("//", "//user:pw@")
        assert await outcome_at(with_password, headers={"CF-S": secret}, cookie=secret) == outcome
    assert requests
    assert not any(
        name in sent for sent in requests for name in ("CF-S", "Cookie", "Authorization")
    )


@pytest.mark.parametrize(("mode", "outcome"), [("local", OWN_PAGE), ("login", OWN_LOGIN)])
async def test_the_fake_itself_on_a_public_hostname_is_exposed(mode, outcome):
    async with app.serve(FakeBunker(mode=mode)) as url:
        assert await outcome_at(url) == outcome


async def test_it_is_asked_through_the_configs_proxy():
    names = []
    async with answering(302, {"Location": LOGIN}) as url, socks5_proxy(url, names) as port:
        network = {"proxy": f"socks5h://127.0.0.1:{port}"}
        outcome = await outcome_at("http://bunker.invalid", network=network)
    assert (outcome.state, names) == (State.PASS, ["bunker.invalid"])


async def test_a_hostname_that_cannot_be_asked_is_not_verified(tmp_path):
    outcome = await outcome_at(await closed_port())
    assert outcome.state is State.HELD
    assert outcome.seen.startswith("could not ask 127.0.0.1: unreachable")
    outcome = await outcome_at("https://127.0.0.1:1", network={"ca_file": tmp_path / "absent.pem"})
    assert "absent.pem" in outcome.seen


@pytest.mark.looptime
async def test_a_hostname_that_stays_silent_is_not_verified():
    async with listening(lambda reader, writer: reader.read()) as port:
        outcome = await outcome_at(f"http://127.0.0.1:{port}")
    assert outcome == Outcome(State.HELD, "could not ask 127.0.0.1: no answer in time")
