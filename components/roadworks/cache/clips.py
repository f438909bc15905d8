"""Which of a log's frames make up each sample's clip of the future."""

from collections.abc import Sequence

import numpy as np

from roadworks.cache.database import NO_FRAME
from roadworks.logs.catalog import UnusableLog
from roadworks.scene.drive import TIME_TOLERANCE_S
from roadworks.scene.geometry import Array, nearest

_REACH_S = 0.05 + TIME_TOLERANCE_S  # so a camera of 10 Hz serves any time
_LEAST_SHARE = 0.5  # of the samples; below it, the cause is the camera's rate and not a lost frame


def pick_clips(times_s: Array, moments: Sequence[int], future_s: Sequence[float]) -> Array:
    """Indices (M, F) into `times_s`, for the frames at `future_s` after each of `moments`.

    No frame stands in for another: one that was lost, or lies past the end, is `NO_FRAME`.
    """
    wanted_s = times_s[moments, None] + np.array(future_s)
    picked = nearest(times_s, wanted_s)
    near = np.where(np.abs(times_s[picked] - wanted_s) < _REACH_S, picked, NO_FRAME)
    latest = np.maximum.accumulate(np.column_stack([moments, near]), axis=1)[:, :-1]
    found, filmed = near > latest, wanted_s < times_s[-1] + TIME_TOLERANCE_S
    if (lacking := found.sum(axis=0) < _LEAST_SHARE * filmed.sum(axis=0)).any():
        raise UnusableLog(
            f"no frame {future_s[lacking.argmax()]:g} s after another, for labels.future_s",
            f"it has a frame every {np.median(np.diff(times_s)):.2g} s",
        )
    return np.where(found, picked, NO_FRAME)
