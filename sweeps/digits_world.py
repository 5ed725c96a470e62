"""The world of digits.yaml: scikit-learn's 1,797 handwritten digits, of 8 × 8 pixels each."""

import numpy as np
from sklearn.datasets import load_digits


def digits(seed: int, held_out: int = 500) -> dict[str, dict[str, np.ndarray]]:
    pixels, labels = load_digits(return_X_y=True)
    unseen, train = np.split(np.random.RandomState(seed).permutation(len(pixels)), [held_out])
    return {
        name: {"features": pixels[rows], "attributes": labels[rows, None]}
        for name, rows in {"train": train, "generalization": unseen}.items()
    }
