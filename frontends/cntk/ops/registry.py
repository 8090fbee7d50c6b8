"""Where the families register their translators."""

from frontends.common.registry import Registry

REGISTRY = Registry()
translator = REGISTRY.translator
