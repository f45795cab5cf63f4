"""Where a secret is. It is read only when it is needed, and no repr or error shows it."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from .errors import ConfigError

__tracebackhide__ = True  # pytest would print the locals

MAX_SECRET_BYTES = 16_384
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+")


@dataclass(frozen=True)
class Secret:
    """In an environment variable, in a file, or given. `place` is its key in the config."""

    place: str
    env: str | None = field(default=None, repr=False)
    file: Path | None = None
    value: str | None = field(default=None, repr=False)

    def read(self) -> str:
        """Without the line ends around it. Raises ConfigError."""
        if self.value is not None:
            return self.value
        text = self._read_file(self.file) if self.file else os.environ.get(self.env or "", "")
        text = text.strip("\r\n")
        if not text:
            raise ConfigError(f"{self.place}: {self._source()} is empty or not set")
        return text

    def _read_file(self, path: Path) -> str:
        try:
            with path.open("rb") as file:
                content = file.read(MAX_SECRET_BYTES + 1)
        except OSError as error:
            raise ConfigError(f"{self.place}: cannot read {path}: {error.strerror}") from None
        if len(content) > MAX_SECRET_BYTES:
            raise ConfigError(f"{self.place}: {path} is larger than {MAX_SECRET_BYTES:,} bytes")
        try:
            return content.decode(json.detect_encoding(content))
        except ValueError:
            raise ConfigError(f"{self.place}: {path} is not UTF-8 or UTF-16 text") from None

    def _source(self) -> str:
        if self.file:
            return str(self.file)
        # A secret that was pasted in place of a variable's name must not be echoed.
        if _VARIABLE_NAME.fullmatch(self.env or ""):
            return f"the environment variable {self.env}"
        return "the environment variable that it names"


def named_secret(section: object, key: str, folder: Path, prefix: str = "") -> Secret | None:
    """What a section names with `KEY_env` or `KEY_file`. `prefix` is the section's place."""
    env = getattr(section, f"{key}_env")
    file = getattr(section, f"{key}_file")
    if env and file:
        raise ConfigError(f"{prefix}{key}: give {key}_env or {key}_file, not both")
    if env:
        return Secret(f"{prefix}{key}_env", env=env)
    if file:
        return Secret(f"{prefix}{key}_file", file=folder / file)
    return None
