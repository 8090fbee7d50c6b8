"""The random choices that a framework's cases are drawn with."""

import numpy as np


class Dice:
    def __init__(self, seed):
        self.random = np.random.RandomState(seed)

    def chance(self, probability=0.5):
        return bool(self.random.rand() < probability)

    def integer(self, low, high):
        """Both bounds are included."""
        return int(self.random.randint(low, high + 1))

    def pick(self, *options):
        return options[self.random.randint(len(options))]

    def choice(self, options):
        """From a collection, or from the words of a string."""
        return self.pick(*(options.split() if isinstance(options, str) else options))
