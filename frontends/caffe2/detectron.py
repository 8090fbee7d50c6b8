"""Detectron's weights: a pickled dict of arrays, by the blobs' names without their device."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache, partial

from frontends.caffe2.minidb import Database
from frontends.caffe2.nets import Net
from frontends.caffe2.pickles import entries, is_array, read_pickle, to_array

_DEVICE_SCOPE = re.compile(r"^gpu_\d+/")


def read_detectron(data: memoryview) -> Database:
    """A trained model's file keeps the dict under 'blobs', beside its settings. A backbone's is the dict alone."""
    top = entries(read_pickle(data))
    blobs = entries(top["blobs"]) if "blobs" in top else top
    return Database({name: cache(partial(to_array, item)) for name, item in blobs.items() if is_array(item)})


def named_as_in(predict: Net, weights: Database) -> Database:
    """The weights that the net reads, which it may do under a device's scope, as in gpu_0/conv1_w."""
    stored = {blob: blob if blob in weights.tensors else _DEVICE_SCOPE.sub("", blob) for blob in predict.outside_reads}
    return replace(
        weights, tensors={blob: weights.tensors[name] for blob, name in stored.items() if name in weights.tensors}
    )
