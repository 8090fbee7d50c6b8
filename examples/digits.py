"""The data of the training examples: 1,797 handwritten digits of 8×8 pixels, which come with scikit-learn.

The images and their labels are those of E. Alpaydin and C. Kaynak, "Optical Recognition of Handwritten Digits",
UCI Machine Learning Repository, 1998. The split is that of the bundled models, so they too never saw the test images.
"""

import numpy as np
from sklearn.datasets import load_digits

TEST_COUNT = 360

_digits = load_digits()
_order = np.random.default_rng(0).permutation(len(_digits.target))
test_images, train_images = np.split((_digits.images[_order] / 16).astype(np.float32), [TEST_COUNT])
test_labels, train_labels = np.split(_digits.target[_order], [TEST_COUNT])
