"""One random pair of Caffe2 nets, with the results that Caffe2 gives."""

import logging

logging.disable(logging.WARNING)  # Caffe2 reports its missing GPU support while it is imported

from builder import Case  # noqa: E402
from caffe2.python import workspace  # noqa: E402

REJECTIONS = RuntimeError
SECONDS = 10

workspace.GlobalInit(["caffe2", "--caffe2_log_level=3"])


def write_case(folder, family, seed, hardship):
    workspace.ResetWorkspace()
    case = Case(seed, hardship)
    family(case)
    return case.write(folder)
