"""Answers about a policy, from `coldcard_model` and without asking a device."""

from .backtest.outcomes import Backtest, backtest_policy
from .backtest.payments_file import PastPayment, PaymentsFileError, read_payments
from .diff import PolicyDiff, diff_policies
from .explanation import Explanation, explain_policy
from .exposure import Exposure, policy_exposure
from .lint.traps import Lint, lint_policy
from .live.budgets import BudgetStatus, budget_status
from .live.forecast import Answer, Forecast, forecast_payment
from .psbt_verdict import PsbtVerdict, would_sign

__all__ = [
    "Answer",
    "Backtest",
    "BudgetStatus",
    "Explanation",
    "Exposure",
    "Forecast",
    "Lint",
    "PastPayment",
    "PaymentsFileError",
    "PolicyDiff",
    "PsbtVerdict",
    "backtest_policy",
    "budget_status",
    "diff_policies",
    "explain_policy",
    "forecast_payment",
    "lint_policy",
    "policy_exposure",
    "read_payments",
    "would_sign",
]
