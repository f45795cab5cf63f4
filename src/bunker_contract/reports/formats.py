"""The formats that `--format` names."""

from collections.abc import Callable

from ..engine.report import Report
from .console import as_text, text_heading, text_line, text_report, text_summary
from .nagios import as_nagios, nagios_code
from .plan import text_plan
from .prometheus import as_prometheus
from .structured import as_json, as_junit

__all__ = [
    "FORMATS",
    "as_json",
    "as_junit",
    "as_text",
    "nagios_code",
    "text_heading",
    "text_line",
    "text_plan",
    "text_report",
    "text_summary",
]

FORMATS: dict[str, Callable[[list[Report]], str]] = {
    "text": as_text,
    "json": as_json,
    "junit": as_junit,
    "prometheus": as_prometheus,
    "nagios": as_nagios,
}
