"""The `fake-bunker` and `fake-coldcard` commands."""

import json
import re
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from ckcc.client import ColdcardDevice
from click.testing import CliRunner

from fake_bunker.cli import fake_bunker, fake_coldcard

fetch = build_opener(ProxyHandler({})).open


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory() as folder:  # tmp_path can be too long for a socket
        yield Path(folder, "ckcc-simulator.sock")


@contextmanager
def serving(program, *options, stop):
    """Its URL, and a list that gets the rest of its output."""
    command = [Path(sys.executable).with_name(program), "serve", "--port", "0", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    lines = []
    with subprocess.Popen(command, text=True, **pipes) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0], lines
        finally:
            server.send_signal(stop)
        lines += server.stdout
        errors = server.stderr.read()
    assert (server.returncode, errors) == (0, "")


def test_fake_bunker_prints_its_url_first_and_a_reset_returns_to_its_options(tmp_path):
    policy = tmp_path / "policy.json"
    policy.write_text('{"rules": [{"users": ["erin"], "wallet": "cold"}]}', encoding="utf-8-sig")
    options = ["--policy", policy, "--firmware", "5.4.5", "--hardware"]
    with serving("fake-bunker", *options, stop=signal.SIGINT) as (url, lines):
        fetch(f"{url}/_fake/reset", b'{"device": {"policy": null, "firmware": "4.2.0"}}').close()
        fetch(f"{url}/_fake/reset", b"").close()
        assert "may be authorized by user: erin" in fetch(url).read().decode()
        state = json.load(fetch(f"{url}/_fake/state"))
    assert (state["firmware"], state["hardware"]) == ("5.4.5", True)
    starts = [
        "control page: ",
        "descriptor: wpkh([73c5da0a/",
        "wallet cold: wsh(",
        "user erin: TOTP",
    ]
    assert all(line.startswith(start) for line, start in zip(lines, starts, strict=True))


def test_fake_coldcard_serves_its_socket_and_the_control_api(path):
    options = ["--socket", path, "--no-policy", "--firmware", "6.6.0X", "--chain", "BTC"]
    with serving("fake-coldcard", *options, stop=signal.SIGTERM) as (url, lines):
        fetch(f"{url}/_fake/reset", b'{"device": {"chain": "XRT"}}').close()
        with closing(ColdcardDevice(sn=str(path))) as host:
            status = json.loads(host.send_recv(b"hsts"))
            assert host.firmware_version()[1] == "6.6.0X"
    assert (status["active"], status["chain"]) == (False, "XRT")
    assert f"socket: {path}\n" in lines
    assert not path.exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--policy", "policy.json"], "period: must be in range: [1..4320]"),
        (["--policy", "absent.json"], "absent.json: No such file"),
        (["--policy", "policy.json", "--no-policy"], "not both"),
        (["--firmware", "6"], "'4.2.0', '5.4.5', '5.6.1', '6.6.0X'"),
    ],
)
def test_a_bad_option_is_named_by_both(tmp_path, monkeypatch, path, options, words):
    monkeypatch.chdir(tmp_path)
    Path("policy.json").write_text('{"period": 0}')
    for command, more in (fake_bunker, []), (fake_coldcard, ["--socket", str(path)]):
        result = CliRunner().invoke(command, ["serve", "--port", "0", *more, *options])
        assert (result.exit_code, words in result.output) == (2, True), result.output


def test_the_socket_has_no_default():
    result = CliRunner().invoke(fake_coldcard, ["serve"])
    assert (result.exit_code, "Missing option '--socket'" in result.output) == (2, True)


def test_a_socket_in_use_is_a_clear_error(path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
        other.bind(str(path))
        result = CliRunner().invoke(fake_coldcard, ["serve", "--socket", str(path)])
    assert result.output == f"Error: cannot serve on {path}: another program is using it\n"
    assert (result.exit_code, path.is_socket()) == (1, True)
