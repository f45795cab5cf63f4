import asyncio
import platform
import sys

from . import features, memory, targets

PARTS = {"targets": targets.run, "features": features.run, "commands": features.commands, "memory": memory.run}

print(
    f"Python {platform.python_version()} on {platform.machine()}. Columns: work, median, against embit alone, target."
)
for name in sys.argv[1:] or PARTS:
    print(f"\n{name}")
    asyncio.run(PARTS[name]())
