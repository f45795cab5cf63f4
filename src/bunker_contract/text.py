"""Text from a bunker or a file, made safe for a terminal or a report."""

import re


def printable(text: str) -> str:
    """Escape what a terminal would act on, and keep the line breaks."""
    return re.sub(
        r"[^\n -~]",
        lambda found: found[0] if found[0].isprintable() else ascii(found[0])[1:-1],
        text,
    )
