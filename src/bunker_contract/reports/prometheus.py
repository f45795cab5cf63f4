"""A run's results as Prometheus metrics, for node_exporter's textfile collector.

What the device does not show has no sample, so an alert never takes "hidden" for zero.
"""

from collections import defaultdict
from collections.abc import Iterator
from time import time
from typing import NamedTuple

from ..engine.report import Report, exit_code
from ..text import printable

_PREFIX = "hsm_validate_"

# All are gauges: the device's counters start again at each boot.
_HELP = {
    "exit_code": "0 if every check passed, 1 if one failed, 2 if the run could not verify.",
    "timestamp_seconds": "When the run ended, in Unix time.",
    "check": "1 for the state in which a check ended: pass, warn, fail, held or skip.",
    "device_approvals": "Requests that the policy approved since the device booted.",
    "device_refusals": "Requests that the policy refused since the device booted.",
    "device_refusals_left": "Refusals until the device shuts itself down.",
    "device_sl_reads": "Reads of the storage locker since the device booted.",
    "device_sl_reads_left": "Locker reads left. CKBunker needs one to start or to reconnect.",
    "budget_limit_sats": "What a rule may sign in one period.",
    "budget_left_sats": "What a rule may still sign in this period.",
    "period_end_timestamp_seconds": "When the budgets renew, in Unix time, if a period is running.",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class _Sample(NamedTuple):
    metric: str
    labels: dict[str, str]
    value: int


def as_prometheus(reports: list[Report]) -> str:
    """In the text exposition format, without the final newline."""
    now = round(time())
    samples = [_Sample("exit_code", {}, exit_code(reports)), _Sample("timestamp_seconds", {}, now)]
    for report in reports:
        samples += _samples(report, now)
    by_metric = defaultdict(list)
    for sample in samples:
        by_metric[sample.metric].append(_line(sample))
    lines = []
    for metric, sample_lines in by_metric.items():
        lines.append(f"# HELP {_PREFIX}{metric} {_HELP[metric]}")
        lines.append(f"# TYPE {_PREFIX}{metric} gauge")
        lines += sample_lines
    return "\n".join(lines)


def _samples(report: Report, now: int) -> Iterator[_Sample]:
    bunker = {"bunker": report.bunker}
    for line in report.lines:
        yield _Sample("check", bunker | {"check": line.check, "state": line.outcome.state}, 1)
    for name, value in report.figures.items():
        yield _Sample(f"device_{name}", bunker, value)
    for budget in report.budgets:
        rule = bunker | {"rule": str(budget.rule)}
        yield _Sample("budget_limit_sats", rule, budget.limit)
        yield _Sample("budget_left_sats", rule, budget.left)
    if report.period_ends is not None:
        yield _Sample("period_end_timestamp_seconds", bunker, now + report.period_ends)


def _line(sample: _Sample) -> str:
    series = _PREFIX + sample.metric
    if sample.labels:
        pairs = (f'{name}="{_escaped(value)}"' for name, value in sample.labels.items())
        series += "{" + ",".join(pairs) + "}"
    return f"{series} {sample.value}"


def _escaped(label_value: str) -> str:
    return printable(label_value).translate(_ESCAPES)
