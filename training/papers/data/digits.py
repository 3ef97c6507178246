"""A rebuild of 3D MNIST: each digit's strokes become a solid, whose surface is sampled."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from training.papers.data.dataset import Dataset, in_unit_sphere, resampled, stacked

SIDE, DEPTH = 28, 8  # pixels
TEST_EVERY = 6  # 3D MNIST tests on 1,000 of its 6,000 digits


def extruded(image: np.ndarray, points: int, rng: np.random.Generator) -> np.ndarray:
    """(28, 28) grey values to (points, 3), at twice the image's resolution."""
    strokes = ndimage.zoom(image, 2, order=1) >= image.max() / 2
    solid = strokes[..., None].repeat(2 * DEPTH, axis=2)
    surface = np.argwhere(solid & ~ndimage.binary_erosion(solid))
    return in_unit_sphere(surface[resampled(len(surface), points, rng)] + rng.random((points, 3)))


def read_digits(folder: Path, points: int) -> Dataset:
    """Reads mnist*.csv or .csv.gz: a row is 784 grey values, then the digit."""
    path, rng = min(folder.glob("mnist*.csv*")), np.random.default_rng(0)
    rows = np.loadtxt(path, delimiter=",", ndmin=2)
    if rows.shape[1] != SIDE**2 + 1 or rows[:, -1].max() > 9:
        raise ValueError(f"{path}: expected rows of {SIDE**2} grey values, then the digit")
    samples = [
        {
            "xyz": extruded(row[:-1].reshape(SIDE, SIDE), points, rng),
            "label": np.array(int(row[-1])),
        }
        for row in rows
    ]
    train = [sample for number, sample in enumerate(samples) if number % TEST_EVERY]
    test = samples[::TEST_EVERY]
    what = f"digits in {path}"
    return Dataset(stacked(train, what), stacked(test, what), list("0123456789"))
