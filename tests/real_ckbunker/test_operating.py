"""docs/operating.md from top to bottom, with `ckcc`, real CKBunker and `fake-coldcard serve`."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

from tests.common import ROOT

from .stack import NEEDS_CKBUNKER, START_SECONDS, answers, ckbunker_process, free_port

pytestmark = NEEDS_CKBUNKER

COMMANDS = Path(sys.executable).parent
PAGE = (ROOT / "docs" / "operating.md").read_text()
BLOCK_OR_PERSON = re.compile(r"^```sh\n(.*?)^```|^\*\*On the device:\*\* (\w+)", re.S | re.M)
COMMAND = re.compile(r"cat > .*?\nEND$|[^\n]+", re.S | re.M)


@contextmanager
def fake_coldcard():
    """Its socket, and a way to fire an event."""
    with TemporaryDirectory() as folder:
        socket = f"{folder}/ckcc-rehearsal.sock"
        command = [COMMANDS / "fake-coldcard", "serve", "--socket", socket, "--no-policy"]
        with subprocess.Popen([*command, "--port", "0"], stdout=subprocess.PIPE) as process:
            url = re.search(r"http://[\d.:]+", process.stdout.readline().decode())[0]

            def fire(event, **arguments):
                opener = build_opener(ProxyHandler({}))
                opener.open(f"{url}/_fake/events/{event}", json.dumps(arguments).encode()).close()

            try:
                yield socket, fire
            finally:
                process.kill()


def test_every_command_ends_as_the_page_says(tmp_path):
    port = free_port()
    ran = []
    with fake_coldcard() as (socket, fire), ExitStack() as ckbunker:

        def run(command):
            expected = int(command.endswith("# exits 1"))
            script = f'ckcc() {{ command ckcc -c {socket} "$@"; }}\n{command}'
            done = subprocess.run(
                ["bash", "-c", script.replace(":9823", f":{port}")],
                cwd=tmp_path,
                env={"PATH": f"{COMMANDS}:{os.defpath}", "CKBUNKER_TURN_DIR": str(tmp_path)},
                capture_output=True,
                text=True,
                check=False,
            )
            print(f"$ {command}\n{done.stdout}{done.stderr}")
            assert (done.returncode, "Traceback" in done.stderr) == (expected, False)
            ran.append(command)

        def start_ckbunker():
            settings = {
                "PORT_NUMBER": port,
                "SIMULATOR_SOCK": socket,
                "DATA_FILES": str(tmp_path),
                "PING_RATE": 3600,
            }
            _, log = ckbunker.enter_context(ckbunker_process(tmp_path, settings))
            deadline = time.monotonic() + START_SECONDS
            while "Unable to parse" not in log.read_text() or not answers(
                f"http://127.0.0.1:{port}"
            ):
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)

        run("ckcc user alice --delete")
        for block, person in BLOCK_OR_PERSON.findall(PAGE):
            if person == "compare":
                fire("approve")
            elif person == "switch":
                ckbunker.close()
                fire("reboot", approve=False)
                fire("refuse")
            for command in COMMAND.findall(block):
                if command.startswith("ckbunker run"):
                    start_ckbunker()
                else:
                    run(command)
    assert ran.count("hsm-validate run") == 2
