"""The real frameworks, each in a Python environment of its own in the user's cache folder."""

from ngimport.environments.installing import create, remove
from ngimport.environments.store import Environment, available

__all__ = ["Environment", "available", "create", "remove"]
