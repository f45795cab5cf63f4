"""Start the CKBunker checkout in the current folder so that it reaches nothing but our fake.

Left alone it listens on every address, looks for Tor, and takes any Coldcard that is plugged in.
Usage: launch.py SETTINGS_FILE
"""

import runpy
import sys
from functools import partial
from types import SimpleNamespace
from unittest.mock import AsyncMock

import hid
from aiohttp import web

web._run_app = partial(web._run_app, host="127.0.0.1")
sys.modules["torsion"] = SimpleNamespace(TOR=AsyncMock())
hid.enumerate = lambda *ids: []

sys.path[0] = "."
sys.argv = ["ckbunker", "run", "--local", "--config-file", sys.argv[1]]
runpy.run_module("main")["main"]()
