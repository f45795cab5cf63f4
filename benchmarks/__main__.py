import asyncio
import compileall
import platform
import sys

from . import features, memory, targets
from .timing import ROOT

PARTS = {
    "targets": targets.run,
    "features": features.run,
    "commands": features.commands,
    "memory": memory.run,
}

compileall.compile_dir(
    ROOT / "src", quiet=1
)  # as an install does, or each command would time the compiler
print(
    f"Python {platform.python_version()} on {platform.machine()}. Columns: work, median, against embit alone, target."
)
for name in sys.argv[1:] or PARTS:
    print(f"\n{name}")
    asyncio.run(PARTS[name]())
