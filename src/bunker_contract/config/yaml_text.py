"""Reading YAML as plain text values, within limits, and remembering the line of each key.

YAML's own typing is not used: it would read 010000 as 4096, and a user named `no` as false.
"""

import re
from pathlib import Path
from typing import Any

import yaml

from .errors import ConfigError

MAX_CONFIG_BYTES = 256_000
MAX_DEPTH = 20
# Aliases can multiply a small file, so these two count a value each time that it is used.
MAX_VALUES = 20_000
MAX_CHARACTERS = 1_000_000

NUMBER_KEYS = ("_sats", "_minutes", "_seconds", "version")
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
_WHOLE_NUMBER = re.compile(r"[0-9]{1,18}|[1-9][0-9]{0,2}([,_ ][0-9]{3}){1,5}")


class YamlFile:
    """A file's `content`, and the `lines` of its keys by dotted name. Raises ConfigError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[str, int] = {}
        self._values = 0
        self._characters = 0
        self.content = self._value(self._compose(), "", 0) or {}

    def _compose(self) -> yaml.Node | None:
        try:
            with self.path.open("rb") as file:
                raw = file.read(MAX_CONFIG_BYTES + 1)
            if len(raw) > MAX_CONFIG_BYTES:
                raise self._error(f"larger than {MAX_CONFIG_BYTES:,} bytes")
            root: yaml.Node | None = yaml.compose(raw, yaml.SafeLoader)
        except OSError as error:
            raise self._error(str(error.strerror)) from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = f"not valid YAML: {error.problem}"
            if _NO_BREAK_SPACE in raw:
                problem += "; the file has a no-break space, which YAML does not take for a space"
            raise self._error(problem, line) from None
        except yaml.YAMLError:
            raise self._error("not UTF-8 text, or it holds a control character") from None
        except RecursionError:
            raise self._too_deep() from None
        return root

    def _value(self, node: yaml.Node | None, place: str, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self._too_deep()
        self._count(place)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, place, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, depth)
        if node is None or node.tag.endswith(":null"):
            return None
        self._characters += len(node.value)
        text = node.value.strip()
        if place.endswith(NUMBER_KEYS) and _WHOLE_NUMBER.fullmatch(text):
            return int(re.sub(r"\D", "", text))
        return text

    def _mapping(self, node: yaml.MappingNode, place: str, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise self._error("a key must be plain text", line)
            if key.tag.endswith(":merge"):
                merged = self._merged(value, place, depth, line) | merged
                continue
            if key.value in own:
                raise self._error(f"the key `{key.value}` appears twice", line)
            self.lines[f"{place}.{key.value}"] = line
            own[key.value] = self._value(value, f"{place}.{key.value}", depth + 1)
        entries = merged | own
        if place == ".bunkers":
            # One without keys of its own inherits them all, and must not go unchecked.
            return {name: {} if value is None else value for name, value in entries.items()}
        return {name: value for name, value in entries.items() if value is not None}

    def _merged(self, node: yaml.Node, place: str, depth: int, line: int) -> dict[str, Any]:
        """What `<<: *anchor` brings in."""
        merged = self._value(node, place, depth + 1)
        if not isinstance(merged, dict):
            raise self._error("`<<` takes one mapping", line)
        return merged

    def _count(self, place: str) -> None:
        self._values += 1
        self._characters += len(place)
        if self._values > MAX_VALUES:
            raise self._error(f"more than {MAX_VALUES:,} values, with its aliases written out")
        if self._characters > MAX_CHARACTERS:
            raise self._error(
                f"more than {MAX_CHARACTERS:,} characters, with its aliases written out"
            )

    def _too_deep(self) -> ConfigError:
        return self._error(f"nested too deeply: more than {MAX_DEPTH} levels")

    def _error(self, problem: str, line: int | None = None) -> ConfigError:
        if line is None:
            return ConfigError(f"{self.path}: {problem}")
        return ConfigError(f"{self.path}, line {line}: {problem}")
