"""What a client can ask for on its socket."""

from .table import ACTIONS, Action, run_action

__all__ = ["ACTIONS", "Action", "run_action"]
