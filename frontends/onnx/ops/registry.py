"""The registry that each family of operators adds to."""

from frontends.common.registry import Registry

REGISTRY = Registry()
translator = REGISTRY.translator
