"""The contract that a CKBunker deployment must keep, and the harness that runs it on the fake."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .testing.harness import Pair, loopback, serve_in_thread

__all__ = ["Pair", "loopback", "serve_in_thread"]


def __getattr__(name: str) -> Any:
    """Lazy, because every pytest run imports this package, and aiohttp is slow to import."""
    if name in __all__:
        return getattr(import_module(".testing.harness", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
