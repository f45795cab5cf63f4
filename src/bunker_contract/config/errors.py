"""The one error of reading a config."""

from collections.abc import Iterator
from contextlib import contextmanager

from ckbunker_client import BunkerError
from coldcard_model import DeviceError, NotModelled, explain


class ConfigError(Exception):
    """It names the place, and never quotes a value that could be a secret."""


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Turn a reader's complaint into a ConfigError about this key."""
    try:
        yield
    except (ValueError, DeviceError, BunkerError, NotModelled) as error:
        raise ConfigError(f"{place}: {explain(error)}") from None
    except OSError as error:
        raise ConfigError(f"{place}: cannot read {error.filename}: {error.strerror}") from None
