"""The formats that `--format` names."""

from collections.abc import Callable

from ..engine.report import Report
from .console import as_text
from .nagios import as_nagios
from .prometheus import as_prometheus
from .structured import as_json, as_junit

FORMATS: dict[str, Callable[[list[Report]], str]] = {
    "text": as_text,
    "json": as_json,
    "junit": as_junit,
    "prometheus": as_prometheus,
    "nagios": as_nagios,
}
