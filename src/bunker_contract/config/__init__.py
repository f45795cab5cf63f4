"""The config file, and the deployment that it describes."""

from .deployment import Deployment, PolicySource, UserSecret
from .errors import ConfigError
from .loader import load_deployments
from .secrets import Secret

__all__ = ["ConfigError", "Deployment", "PolicySource", "Secret", "UserSecret", "load_deployments"]
