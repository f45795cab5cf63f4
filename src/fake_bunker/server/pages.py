"""Our own pages, carrying the two lines that programs read from CKBunker's."""

import json
from typing import Any

_SCRIPT_SAFE = {character: f"\\u{ord(character):04x}" for character in "<>&'"}


def page(title: str, body: str) -> str:
    return f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>{title}</title>\n<h1>{title}</h1>\n{body}\n'


def app_page(title: str, token: str, status: dict[str, Any] | None) -> str:
    text = json.dumps(status, sort_keys=True)
    for character, escaped in _SCRIPT_SAFE.items():  # much faster than str.translate
        text = text.replace(character, escaped)
    data = f"  const data = {{\n    STATUS: {text},\n  }};\n" if status else ""
    return page(
        title,
        '<p>This is fake-bunker. Its <a href="/_fake/">control page</a> shows what is going on.</p>\n'
        f'<script>\n  window.WEBSOCKET_URL = "/websocket/{token}";\n{data}</script>',
    )


LOGIN = page(
    "Login",
    '<form action="/login" method="POST">\n<img src="/captcha" alt="captcha">\n'
    '<input name="captcha" placeholder="captcha">\n<input name="password" type="password" placeholder="password">\n'
    '<input type="submit" value="Log in">\n</form>',
)
LOGOUT = page("Logged out", '<p><a href="/">Start again</a></p>')


def captcha(answer: str) -> str:
    text = f'<text x="20" y="44" font-family="monospace" font-size="40">{answer}</text>'
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="256" height="64">{text}</svg>'
