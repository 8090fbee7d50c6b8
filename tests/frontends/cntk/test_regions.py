"""ROIPooling. The expected values are CNTK 2.7's."""

import pytest

import ngimport
from tests.frontends.cntk.files import counting

IMAGE = counting(1, 1, 4, 5) - 26


def pooled(net, box):
    return net.apply("ROIPooling", IMAGE, [[box]], poolingType=0, roiOutputShape=(2, 3), spatialScale=1.0)


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ([-0.4, 0, 4, 3], [[-19, -17, -16], [-9, -7, -6]]),
        ([0, 0, -1, 3], [[-20, -20, -20], [-10, -10, -10]]),
        ([0, 0, 9, 9], [[-7, -6, 0], [0, 0, 0]]),
        ([0.5, 1.5, 2.5, 2.5], [[-14, -13, -12], [-9, -8, -7]]),
    ],
)
def test_corners_are_rounded_and_inclusive(net, box, expected):
    assert pooled(net, box).tolist() == [[[expected]]]


@pytest.mark.parametrize("box", [[-1, 0, 4, 3], [3, 2, 1, 1]])
def test_negative_and_inverted_boxes_are_refused(net, box):
    with pytest.raises(ngimport.Error, match=r"node 'y'.*1 boxes start at a negative coordinate, or end before"):
        pooled(net, box)
