"""The files in a HUGSIM episode's folder."""

from pathlib import Path

import pandas as pd

from roadworks.benchmarks.official.adapter import Crash, Result
from roadworks.benchmarks.official.result_files import DamagedResults, read_json
from roadworks.benchmarks.official.shimmed import number

# Both files use these names: `eval.json` for the plans, and the other for the path as driven.
_PARTS = ("nc", "dac", "ttc", "c", "pdms", "rc")
_REALIZED_SCORES = ("hdscore_realized", "hdscore_realized_arclength")
_REALIZED = {f"realized_{name}": name for name in (*_PARTS, "rc_arclength")}
_FAILURES = {
    "Collision with foreground": "collision_with_vehicle",
    "Collision with background": "collision_with_scenery",
    "Far from preset trajectory": "left_route",
}


def read_episode(folder: Path, scene: str) -> Result | Crash:
    try:
        return _read(folder, scene)
    except DamagedResults as damage:
        return Crash(scene, str(damage))


def _read(folder: Path, scene: str) -> Result | Crash:
    # It is written last, and only it tells a crash from a drive: both leave an `eval.json`.
    verdict, scores = folder / "realized_score.json", folder / "eval.json"
    realized = read_json(verdict) if verdict.exists() else {"crashed": True}
    if realized.get("crashed"):
        said = [_log(folder / name).strip().splitlines() for name in ("output.txt", "run.log")]
        last_words = " ".join(lines[-1] for lines in said if lines)
        return Crash(scene, f"HUGSIM did not finish the episode. {last_words}".strip())
    log = _log(folder / "run.log")
    failure = next((failure for line, failure in _FAILURES.items() if line in log), None)
    if realized.get("too_short"):  # it ended in its first step, for which HUGSIM gives 0
        undefined = dict.fromkeys([*_PARTS, *_REALIZED])
        zeros = dict.fromkeys(_REALIZED_SCORES, 0.0)
        return Result(scene, 0.0, undefined | zeros, failure or "too_short")
    planned = read_json(scores) if scores.exists() else {}
    if (score := number(planned.get("hdscore"))) is None:
        return Crash(scene, "HUGSIM's scorer gave no HD-Score.")
    metrics = {name: number(planned.get(name)) for name in _PARTS}
    metrics |= {column: number(realized.get(name)) for column, name in _REALIZED.items()}
    metrics |= {name: number(realized.get(name)) for name in _REALIZED_SCORES}
    return Result(scene, 100 * score, metrics, failure)


def _log(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def summarise(table: pd.DataFrame) -> dict[str, float]:
    """From 0 to 100: the HD-Score's own parts, the realized scores, and each data set's score."""
    means = 100 * table[[*_PARTS, *_REALIZED_SCORES]].astype(float).mean()
    by_source = table.groupby(table["scene"].str.partition("-")[0])["hd_score"].mean()
    return {**means, **by_source.add_prefix("hd_score_")}
