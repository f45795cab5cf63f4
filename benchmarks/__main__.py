"""Run the named parts, or all of them. Each is a module here with an `async def run()`."""

import asyncio
import compileall
import platform
import sys
from importlib import import_module
from pathlib import Path

from .timing import ROOT

MODULES = {path.stem for path in Path(__file__).parent.glob("[a-z]*.py")} - {"timing"}
PARTS = sorted(MODULES, key=lambda name: (name != "targets", name))

if unknown := set(sys.argv[1:]) - MODULES:
    sys.exit(f"there is no part {min(unknown)}; there are: {' '.join(PARTS)}")

# As an install does. Otherwise each command would time the compiler.
compileall.compile_dir(ROOT / "src", quiet=1)
print(f"Python {platform.python_version()} on {platform.machine()}.")
print("Columns: work, median, against its yardstick (embit alone, unless named), target.")
for name in sys.argv[1:] or PARTS:
    print(f"\n{name}", flush=True)
    asyncio.run(import_module(f".{name}", __package__).run())
