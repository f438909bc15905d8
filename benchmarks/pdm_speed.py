"""Times the PDM scorer on the Argoverse 2 scenes of the test data, in CPU time on one thread.

ROADWORKS_TEST_DATA=FOLDER python benchmarks/pdm_speed.py
"""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # before NumPy loads
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
from scoring.pdm.golden import Golden, scene_files

from roadworks.scene.geometry import Array
from roadworks.scoring.pdm import Scorer

# The official code's batched rollout and scoring, from the test data's README: a 2.6 GHz Xeon.
OFFICIAL_MS = {
    ("v1", 1): 34,
    ("v1", 64): 360,
    ("v1", 256): 1410,
    ("v2", 1): 50,
    ("v2", 64): 790,
    ("v2", 256): 3100,
}
REPEATS = 9


def cpu_ms(job: Callable[[], object], repeats: int = REPEATS) -> float:
    """The median, after one call to warm up."""
    job()
    times_s = []
    for _ in range(repeats):
        start_s = time.process_time()
        job()
        times_s.append(time.process_time() - start_s)
    return float(np.median(times_s)) * 1e3


def varied(plans: Array, count: int) -> Array:
    """The stored plans in turn, each stretched a little, so that no two are the same."""
    stretch = np.random.default_rng(0).uniform(0.9, 1.1, (count, 1, 3))
    return np.asarray(plans[np.arange(count) % len(plans)] * stretch)


def main() -> None:
    root = os.environ.get("ROADWORKS_TEST_DATA")
    files = scene_files(Path(root) / "navsim-golden" / "argoverse2") if root else []
    if not files:
        sys.exit("Set ROADWORKS_TEST_DATA to the folder that holds navsim-golden/argoverse2/.")
    scoring, other = defaultdict(list), defaultdict(list)
    for golden in map(Golden, files):
        for version, count in OFFICIAL_MS:
            job = partial(golden.scorer(version).score, varied(golden.plans, count))
            scoring[version, count].append(cpu_ms(job))
        for version in ("v1", "v2"):
            job = partial(Scorer, golden.scene, version)
            other[f"{version}, preparation with PDM-Closed"].append(cpu_ms(job, 1))
        plans = varied(golden.plans, 256)
        job = partial(golden.scorer("v2").score, plans, plans[::-1])
        other["v2, batch of 256 with extended comfort"].append(cpu_ms(job))
        job = partial(golden.scorer("v2", reactive=True).score, plans[:1])
        other["v2, batch of 1 in reactive traffic"].append(cpu_ms(job, 1))

    print(f"{f'ms, over {len(files)} scenes':40} {'mean':>8} {'worst':>8} {'official':>9}")
    for (version, count), times_ms in scoring.items():
        official_ms = OFFICIAL_MS[version, count]
        line = row(f"{version}, batch of {count}", times_ms)
        print(f"{line} {official_ms:9} {official_ms / np.mean(times_ms):6.0f}x")
    for name, times_ms in other.items():
        print(row(name, times_ms))


def row(name: str, times_ms: list[float]) -> str:
    return f"{name:40} {np.mean(times_ms):8.2f} {max(times_ms):8.2f}"


if __name__ == "__main__":
    main()
