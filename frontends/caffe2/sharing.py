"""Which blobs share their memory, so that a write to one may show in the others."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from frontends.caffe2.nets import Operator

ALIASES = ("Alias", "AliasWithName")
# In place, these leave the memory as it is. Dropout runs only in test mode.
_HARMLESS_IN_PLACE = ("Dropout", "ExpandDims", "Reshape", "Squeeze", "StopGradient")


class Sharing:
    def __init__(self) -> None:
        self._group_of: dict[str, set[str]] = {}

    @property
    def groups(self) -> list[set[str]]:
        return list({id(group): group for group in self._group_of.values() if len(group) > 1}.values())

    def renamed(self, names: Mapping[str, str]) -> list[set[str]]:
        """The groups as another scope sees them, which has these names for some of the blobs."""
        return [{names[blob] for blob in group if blob in names} for group in self.groups]

    def join(self, groups: Iterable[set[str]]) -> None:
        for blobs in groups:
            group = {member for blob in blobs for member in self._group_of.get(blob, [blob])}
            self._group_of |= dict.fromkeys(group, group)

    def overwritten_by(self, operator: Operator) -> list[str]:
        """Part the operator's writes from their groups, and name the other blobs that it may have changed."""
        untouched = operator.inputs[:1] if operator.type in _HARMLESS_IN_PLACE else []
        changed: set[str] = set()
        for blob in operator.writes:
            if blob not in untouched:
                others = self._group_of.pop(blob, set())
                others.discard(blob)
                changed |= others
        return [] if operator.type in ALIASES else sorted(changed.difference(operator.writes))
