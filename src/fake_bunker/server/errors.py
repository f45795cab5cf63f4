"""What ends an action with a fail modal."""

from typing import Any


class ActionError(Exception):
    """An action failed. The modal shows the text escaped."""


class PolicyRefusal(Exception):
    """The policy said no. The modal shows the reason unescaped."""


class MissingColdcard(ActionError):
    """The server has no device. There is no text, so the modal shows this name."""


def require(condition: object, text: str = "AssertionError") -> None:
    """Fail as CKBunker does: it validates with `assert`, often without a message."""
    if not condition:
        raise ActionError(text)


def attribute(document: Any, name: str) -> Any:
    """A key of a JSON object. CKBunker reads keys as attributes, and its errors say so."""
    if not isinstance(document, dict):
        raise ActionError(f"'{type(document).__name__}' object has no attribute '{name}'")
    if name not in document:
        raise ActionError(f"No such attribute: {name}")
    return document[name]


def text_of(error: BaseException) -> str:
    """What a fail modal says about an error, before escaping."""
    return str(error) or type(error).__name__
