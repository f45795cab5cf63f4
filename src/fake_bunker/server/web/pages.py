"""Our own pages, carrying the two lines that programs read from CKBunker's."""

from typing import Any

from .. import wire_json

_SCRIPT_SAFE = {character: f"\\u{ord(character):04x}" for character in "<>&'"}

_LOGIN_FORM = """\
<form action="/login" method="POST">
<p><img src="/captcha" alt="captcha" style="max-width: 100%">
<p><label>Captcha <input name="captcha" autocomplete="off"></label>
<p><label>Password <input name="password" type="password"></label>
<p><input type="submit" value="Log in">
</form>
<p>This is fake-bunker. The password is <code>test1234</code> unless you set another."""
_LOGIN_FAILED = """\
<p role="alert"><strong>The password or the captcha was wrong.</strong> Try again.
(A real CKBunker shows no message here.)
"""


def app_page(title: str, token: str | None, status: dict[str, Any] | None) -> str:
    """A page behind the login: the socket's path, and on most the status."""
    script = f'  window.WEBSOCKET_URL = "/websocket/{token}";\n'
    if status:
        script += f"  const data = {{\n    STATUS: {_in_script(status)},\n  }};\n"
    return _page(
        title,
        '<p>This is fake-bunker. Its <a href="/_fake/">control page</a> shows what is going on.\n'
        f"<script>\n{script}</script>",
    )


def login_page(*, failed: bool) -> str:
    """The login form, with a message if the last try failed."""
    if failed:
        return _page("Login", _LOGIN_FAILED + _LOGIN_FORM)
    return _page("Login", _LOGIN_FORM)


def logout_page() -> str:
    """What is left after logging out."""
    return _page("Logged out", '<p><a href="/">Start again</a>')


def captcha(answer: str) -> str:
    """A captcha that a person, or a test, can simply read."""
    text = f'<text x="20" y="44" font-family="monospace" font-size="40">{answer}</text>'
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="256" height="64">{text}</svg>'


def _page(title: str, body: str) -> str:
    return (
        '<!DOCTYPE html>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{title}</title>\n<h1>{title}</h1>\n{body}\n"
    )


def _in_script(status: dict[str, Any]) -> str:
    text = wire_json.encode(status, order="sorted").decode()
    for character, escaped in _SCRIPT_SAFE.items():  # much faster than str.translate
        text = text.replace(character, escaped)
    return text
