"""Reports word for word, kept as titled sections of a text file for people to read."""

import re

_TITLE = re.compile(r"^== (.+)\n", re.MULTILINE)


def read_sections(path):
    _, *parts = _TITLE.split(path.read_text())
    return {title: text.strip("\n") for title, text in zip(parts[::2], parts[1::2], strict=True)}


def write_sections(path, sections):
    path.write_text("\n".join(f"== {title}\n{text}\n" for title, text in sections.items()))
