"""Inputs that ordinary draws never give: empty ones, NaN, numbers that overflow, and indices or shapes that are wrong.

A case is first run on ordinary inputs, which shows that the model is sound. One of them is then changed.
"""

import numpy as np

KINDS = ("ordinary", "empty", "nan", "infinity", "overflow", "stray", "misfit")
MAY_BE_WRONG = ("stray", "misfit")
# Beyond the range of exp, of int8, float16, int32 and int64, and of a square. A sum of a few has room in float32.
LARGE = (200, 1e5, 1e10, 1e20, 1e30)
ATTEMPTS = 4


class Hardship:
    def __init__(self, kind, seed):
        self.kind = kind
        self._random = np.random.RandomState(seed)
        # By a feed's key: it is a size, a bound or the like, and not data; or this part of its floats are indices.
        self._settings, self._indices = set(), {}
        # By a feed's key: other bytes for it, which a decoder may refuse.
        self._damaged = {}
        self._empties_any_axis = True
        self._change, self._error = None, None

    @property
    def changes_shapes(self):
        """Then the model must leave its inputs' lengths free."""
        return self.kind in ("empty", "misfit")

    @property
    def changes_indices(self):
        """Then the model must take them as inputs."""
        return self.kind == "stray"

    @property
    def may_raise(self):
        """Then a model should have one result, lest the error of one operator hide that another has none."""
        return self.changes_shapes or self.changes_indices

    @property
    def went_unnoticed(self):
        """Whether the framework has answered inputs that may be wrong."""
        return self.kind in MAY_BE_WRONG and self._error is None

    def avoid(self, *kinds):
        """Keep the inputs ordinary where the framework is no reference for these kinds."""
        if self.kind in kinds:
            self.kind = "ordinary"

    def empty_only_first_axes(self):
        self._empties_any_axis = False

    def mark_setting(self, key):
        self._settings.add(key)

    def mark_indices(self, key, part=Ellipsis):
        self._settings.add(key)
        self._indices[key] = part

    def offer_damaged(self, key, array):
        self._damaged[key] = array

    def run(self, compute, feeds, rejections):
        """The feeds, and what `compute` makes of them: no results at all if the framework raises."""
        results = compute(feeds)
        changes = (self._draw(compute, feeds, rejections) for _ in range(0 if self.kind == "ordinary" else ATTEMPTS))
        changed = next(filter(None, changes), None)
        if not changed:
            self.kind, self._change = "ordinary", None
            return feeds, results
        feeds = {**feeds, **changed}
        try:
            return feeds, compute(feeds)
        except rejections as error:
            self._error = " ".join(str(error).split())
            return feeds, {}

    def described(self, case):
        """`case.json`, in the format of the reference models: `raises` is a pattern for the error."""
        case = dict(case, tier="core", hardship=self.kind)
        if self._change:
            case["covers"] += f"; then {self._change}"
        return case if self._error is None else dict(case, raises="", framework_error=self._error[:1000])

    def _draw(self, compute, feeds, rejections):
        """The changed feeds, if it finds any to change."""
        if self.kind != "empty":
            return getattr(self, "_" + self.kind)(feeds)
        # The axes to empty must be ones that can change together, as a trial with one more cell shows.
        axes = self._linked_axes(feeds)
        try:
            compute({**feeds, **{key: _resized(feeds[key], axis, feeds[key].shape[axis] + 1) for key, axis in axes}})
        except rejections:
            return None
        return self._reshaped({key: _resized(feeds[key], axis, 0) for key, axis in axes})

    def _pick(self, options):
        return options[self._random.randint(len(options))]

    def _data(self, feeds, kinds):
        return [key for key, x in feeds.items() if key not in self._settings and _has(x, kinds)]

    def _with_element(self, feeds, keys, choose):
        """One element of one of these feeds, replaced by one of the numbers that `choose` gives for their array."""
        if not keys:
            return None
        key = self._pick(keys)
        is_ragged = isinstance(feeds[key], list)
        arrays = [np.array(each) for each in (feeds[key] if is_ragged else [feeds[key]])]
        part = self._pick(arrays)[self._indices.get(key, Ellipsis)]
        place, number = self._random.randint(part.size), self._pick(choose(part))
        with np.errstate(all="ignore"):
            part.flat[place] = np.asarray(number).astype(part.dtype)
        self._change = f"element {place} of {_name(key)} is {number}"
        return {key: arrays if is_ragged else arrays[0]}

    def _nan(self, feeds):
        return self._with_element(feeds, self._data(feeds, "f"), lambda array: [np.nan])

    def _infinity(self, feeds):
        return self._with_element(feeds, self._data(feeds, "f"), lambda array: [np.inf, -np.inf])

    def _overflow(self, feeds):
        def extremes(array):
            if array.dtype.kind == "f":
                return [sign * size for size in LARGE for sign in (1, -1)]
            return [np.iinfo(array.dtype).min, np.iinfo(array.dtype).max]

        return self._with_element(feeds, self._data(feeds, "fiu"), extremes)

    def _stray(self, feeds):
        def strays(array):
            highest = int(array.max())
            return [-1, -1, -2, -highest - 2, -highest - 9, 0, highest + 1, highest + 2, highest + 9]

        damaged = {key: x for key, x in self._damaged.items() if key in feeds}
        if damaged:
            self._change = "its bytes are damaged"
            return damaged
        keys = [key for key, x in feeds.items() if _has(x, "i") or (key in self._indices and _has(x, "f"))]
        return self._with_element(feeds, keys, strays)

    def _axis(self, feeds, keys):
        """A feed and one of its axes, as often as not the first."""
        keys = [key for key in keys if not isinstance(feeds[key], list) and feeds[key].ndim and feeds[key].size]
        key = self._pick(keys) if keys else None
        return key, keys and self._pick([0, self._random.randint(feeds[key].ndim)])

    def _linked_axes(self, feeds):
        """Any axis of a feed, with most of the other feeds' axes that have its length."""
        key, axis = self._axis(feeds, self._data(feeds, "fiub"))
        if key is None or (axis and not self._empties_any_axis):
            return []
        length, linked = feeds[key].shape[axis], [(key, axis)]
        for other, x in feeds.items():
            alike = [] if other is key or isinstance(x, list) else [i for i, n in enumerate(x.shape) if n == length]
            if alike and self._random.rand() < (0.5 if other in self._settings else 0.9):
                linked.append((other, axis if axis in alike else self._pick(alike)))
        return linked

    def _misfit(self, feeds):
        key, axis = self._axis(feeds, list(feeds))
        if key is None:
            return None
        length = feeds[key].shape[axis]
        others = [each for each in (1, 1, length - 1, length + 1) if 0 < each != length]
        return self._reshaped({key: _resized(feeds[key], axis, self._pick(others))})

    def _reshaped(self, changed):
        self._change = ", ".join(f"{_name(key)} has shape {list(x.shape)}" for key, x in changed.items())
        return changed


def _has(feed, kinds):
    """Whether it has elements, of one of these kinds of dtype."""
    array = feed[0] if isinstance(feed, list) else feed
    return array.size > 0 and array.dtype.kind in kinds


def _resized(array, axis, length):
    return array.take(np.arange(length), axis, mode="wrap")


def _name(key):
    return getattr(key, "name", key)
