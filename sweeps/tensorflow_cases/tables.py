"""Lookup tables, filled from tensors or from a text file."""

import numpy as np
import tensorflow.compat.v1 as tf

WORDS = ["red", "green", "blue", "grün", "sky blue", "a"]


def lookup(draw):
    count = draw.integer(1, len(WORDS))
    words, numbers = draw.random.permutation(WORDS)[:count], draw.random.permutation(9)[:count].astype("int64")
    by_word = draw.chance()
    with draw.graph.as_default():
        if draw.chance():
            source = tf.lookup.KeyValueTensorInitializer(*(words, numbers)[:: 1 if by_word else -1])
        else:
            path = draw.folder / "words.txt"
            columns = draw.choice([(0, 1), (0, -1), (-2, -1)])
            lines = words if columns[0] == -2 else ["%s,%d" % pair for pair in zip(words, numbers)]
            path.write_bytes((draw.choice(["\n", "\r\n"]).join(lines) + "\n" * draw.chance()).encode())
            key, value = [(tf.string, columns[0]), (tf.int64, columns[1])][:: 1 if by_word else -1]
            source = tf.lookup.TextFileInitializer(str(path), *key, *value, draw.choice([None, count]), ",")
        table = tf.lookup.StaticHashTable(source, -1 if by_word else "none")
    queries = draw.fed(draw.random.choice(WORDS if by_word else np.arange(9), draw.shape(0, 2)))
    found = tf.cond(draw.ranked(np.asarray(True)), lambda: table.lookup(queries), lambda: table.lookup(queries[()]))
    return [found if by_word else tf.equal(found, words[0]), table.size()]


FAMILIES = [lookup]
