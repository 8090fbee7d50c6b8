"""Write scikit-learn's digits as one .npz file, which every framework's training script reads.

    python models/digits.py digits.npz

The images and their labels are those of E. Alpaydin and C. Kaynak, "Optical Recognition of Handwritten
Digits", UCI Machine Learning Repository, 1998.
"""

import sys

import numpy as np
from sklearn.datasets import load_digits

TEST_IMAGES = 360


def main(path: str) -> None:
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    images, labels = (digits.images[order] / 16).astype(np.float32), digits.target[order]
    np.savez(
        path,
        train_images=images[TEST_IMAGES:],
        train_labels=labels[TEST_IMAGES:],
        test_images=images[:TEST_IMAGES],
        test_labels=labels[:TEST_IMAGES],
    )


if __name__ == "__main__":
    main(sys.argv[1])
