"""Where the families register their translators."""

from frontends.common.translators import Registry

# A user can hang notes of any kind on a function.
REGISTRY = Registry(ignored=lambda attribute: attribute == "customAttributes")
translator = REGISTRY.translator
