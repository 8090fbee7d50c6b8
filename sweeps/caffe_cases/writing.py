"""One random Caffe model, with the results that Caffe gives, or OpenCV for the forks' layers."""

import resource

import cv2
from builder import Case

REJECTIONS = cv2.error
SECONDS = 20

# Caffe rejects a configuration by aborting.
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
cv2.setNumThreads(0)


def write_case(folder, family, seed, hardship, with_gradients=False):
    case = Case(seed, hardship)
    family(case)
    return case.write(folder, with_gradients)
