"""What object detectors do after their convolutions: box arithmetic, suppression, and features of regions."""

from ngcore.ops.detection.boxes import box_sizes, clip_boxes, corners_of, decode_boxes
from ngcore.ops.detection.proposals import Proposals, generate_proposals
from ngcore.ops.detection.regions import crop_and_resize, roi_align, roi_max_pool
from ngcore.ops.detection.suppression import (
    Detections,
    Kept,
    Suppression,
    non_max_suppression,
    suppress_by_class,
    suppress_in_batch,
)

__all__ = [
    "Detections",
    "Kept",
    "Proposals",
    "Suppression",
    "box_sizes",
    "clip_boxes",
    "corners_of",
    "crop_and_resize",
    "decode_boxes",
    "generate_proposals",
    "non_max_suppression",
    "roi_align",
    "roi_max_pool",
    "suppress_by_class",
    "suppress_in_batch",
]
