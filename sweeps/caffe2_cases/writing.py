"""One random pair of Caffe2 nets, with the results that Caffe2 gives."""

import logging

logging.disable(logging.WARNING)  # Caffe2 reports its missing GPU support while it is imported

import control  # noqa: E402
import detection  # noqa: E402
import layers  # noqa: E402
import mathematics  # noqa: E402
import quantized  # noqa: E402
import recurrence  # noqa: E402
import segments  # noqa: E402
import structure  # noqa: E402
from builder import Case  # noqa: E402
from caffe2.python import workspace  # noqa: E402

MODULES = [layers, mathematics, structure, recurrence, control, detection, segments, quantized]
FAMILIES = [family for module in MODULES for family in module.FAMILIES]
REJECTIONS = RuntimeError
SECONDS = 10

workspace.GlobalInit(["caffe2", "--caffe2_log_level=3"])


def write_case(folder, family, seed, hardship):
    workspace.ResetWorkspace()
    case = Case(seed, hardship)
    family(case)
    return case.write(folder)
