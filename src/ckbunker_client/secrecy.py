"""Keeping secrets out of reprs and tracebacks.

`pytest --tb=long` and error trackers print the arguments of every frame, so it is not enough to
keep a secret out of an error's message.
"""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class Secret(str):
    """Text whose repr does not show it."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "<secret>"


def hides_arguments(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make what `function` raises leave it without the frames that hold its arguments."""

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            del args, kwargs
            raise error.with_traceback(None) from None

    return call
