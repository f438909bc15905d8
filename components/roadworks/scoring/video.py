"""How near generated pictures are to recorded ones."""

import math

import numpy as np

from roadworks.scene.geometry import Array

_ROUNDING = 1 / 12  # the squared error of 8-bit colour itself, which keeps a perfect copy finite


def psnr_db(recorded: Array, generated: Array) -> float:
    """Of uint8 pictures, from their mean squared error as a whole."""
    error = np.square(np.subtract(recorded, generated, dtype=np.float32)).mean()
    return 10 * math.log10(255**2 / max(float(error), _ROUNDING))


def frechet_distance(first: Array, second: Array) -> float:
    """Squared, as in FID, between the Gaussians that fit two samples (N, D). NaN below N = 2."""
    if min(len(first), len(second)) < 2:
        return math.nan
    # With covariances R'R, the trace of the root of their product is a sum of singular values.
    one, other = _covariance_root(first), _covariance_root(second)
    spreads = np.sum(one**2) + np.sum(other**2) - 2 * np.linalg.norm(one @ other.T, "nuc")
    return max(float(np.sum((first.mean(axis=0) - second.mean(axis=0)) ** 2) + spreads), 0.0)


def _covariance_root(rows: Array) -> Array:
    centred = (rows - rows.mean(axis=0, dtype=np.float64)) / math.sqrt(len(rows) - 1)
    return np.asarray(np.linalg.qr(centred, mode="r"))
