"""Odyssey's job records and score files, and the figures of its summary table."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from roadworks.benchmarks.official.adapter import Crash, Result
from roadworks.benchmarks.official.result_files import DamagedResults, read_csv, read_json
from roadworks.benchmarks.official.shimmed import number

_TERMS = ("RC", "P_SD", "P_col", "P_off", "P_TL", "P_PLC")  # RouteDS is 100 times their product
_STOP_LINES = ("plc_stops", "plc_reached", "plc_pass", "plc_late", "plc_fail")
_COUNTS = ("steps", "collision_count", "tl_violation_count", *_STOP_LINES)
_NUMBERS = (*_TERMS, "PLCA", "PLCS", "Eff", "Comf", *_COUNTS)
_TEXTS = ("term_reason", "tl_set", "plc_rule")
_FAILURES = {"P_SD": "left_route", "P_col": "collision_at_fault", "P_TL": "red_light"}


def read_campaign(campaign: Path, scenes: Iterable[str], traffic: str) -> Iterator[Result | Crash]:
    for scene in scenes:
        record = campaign / "jobs" / f"{scene}_{traffic}.json"
        try:
            if record.exists():
                yield _read_job(campaign, record, scene, traffic)
        except DamagedResults as damage:
            yield Crash(scene, str(damage))


def _read_job(campaign: Path, record: Path, scene: str, traffic: str) -> Result | Crash:
    job = read_json(record)
    # Odyssey gives 0 for a `model_fail`, but that is also what it calls a lost socket.
    if job["status"] != "complete":
        reason = (job.get("failure") or {}).get("reason") or "it never finished"
        return Crash(scene, f"Odyssey reports {job['status']}: {reason}")
    path = campaign / job["run_dir"] / "odyssey_output" / f"routeds_{traffic.upper()}.csv"
    if not path.exists():
        return Crash(scene, f"Odyssey left no {path.name}.")
    rows = read_csv(path, ["RouteDS", "scoring_error", *_NUMBERS, *_TEXTS], text=_TEXTS)
    if len(rows) != 1:
        raise DamagedResults(path, f"it has {len(rows)} rows, not one")
    row = rows.iloc[0]
    if pd.notna(row["scoring_error"]) or (score := number(row["RouteDS"])) is None:
        return Crash(scene, f"Odyssey could not score it: {row['scoring_error']}")
    numbers = {name.lower(): number(row[name]) for name in _NUMBERS}
    texts = {name: None if pd.isna(row[name]) else row[name] for name in _TEXTS}
    failure = next((failure for term, failure in _FAILURES.items() if row[term] < 1), None)
    return Result(scene, score, numbers | texts, failure)


def summarise(table: pd.DataFrame) -> dict[str, float]:
    """SDC, PLCA, PLCS and comfort in percent, though a scene's own are fractions."""
    rows = table[[name.lower() for name in _NUMBERS]].astype(float)
    lines = rows[["plc_stops", "plc_reached", "plc_pass", "plc_late"]].dropna().sum()
    credit = 100 * (lines["plc_pass"] - lines["plc_late"] / 2)  # the passes include the late ones
    return {
        "sdc": 100 * rows["p_sd"].mean(),
        "plca": credit / (lines["plc_reached"] or np.nan),
        "plcs": credit / (lines["plc_stops"] or np.nan),
        "efficiency": rows["eff"].dropna().median(),
        "comfort": 100 * rows["comf"].mean(),
        **{term.lower(): rows[term.lower()].mean() for term in _TERMS},
    }
