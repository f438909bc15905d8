"""Times every step and command on a store of a given size, for docs/performance.md.

ROADWORKS_HOME=EMPTY_FOLDER python benchmarks/commands.py TRAINING_LOGS TEST_SCENES RUNS
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HOME = Path(os.environ["ROADWORKS_HOME"])
BENCHMARKS = "open-loop,sim-closed-loop,sim-reactive,sim-reprojected,sim-pdms,sim-epdms"


def timed(label, *arguments):
    before = os.times()
    printed = subprocess.run(["roadworks", *arguments], check=True, capture_output=True).stdout
    after = os.times()
    cpu_s = sum(after[2:4]) - sum(before[2:4])
    print(f"{label:28} {after.elapsed - before.elapsed:7.1f} s {cpu_s:7.1f} CPU s", flush=True)
    return printed


def run(label, *overrides):
    outcome = json.loads(timed(label, "run", "--json", *overrides))
    for step in outcome["steps"]:
        if step["status"] == "ran":
            print(f"  {step['name']:26} {step['seconds']:7.1f} s", flush=True)
    return outcome


def copy_run(run_id, count):
    for number in range(count):
        older = f"20200101-000000-{number:07d}"
        folder = shutil.copytree(HOME / "store/runs" / run_id, HOME / "store/runs" / older)
        record = folder / "run.json"
        record.write_text(record.read_text().replace(run_id, older))


def main(logs, scenes, runs):
    sizes = f"world.train_scenes={logs}", f"world.test_scenes={scenes}"
    settings = "profile=smoke", *sizes, f"benchmarks=[{BENCHMARKS}]"
    first = run("run", *settings)
    run("run, cached", *settings)
    copy_run(first["run"], runs)
    timed("plan", "plan", *settings)
    for command in ("runs", "status", "logs", "leaderboard"):
        timed(command, command)
    timed("lineage", "lineage", "latest")
    timed("compare", "compare", "latest:midtrain", "latest")
    timed("evaluate, cached", "evaluate", "latest")
    timed("rerun report", "rerun", first["run"], "report")
    timed("sync", "sync", "20200101-000000-0000000")

    world = next(step["uri"] for step in first["steps"] if step["name"] == "generate")
    as_logs = "profile=smoke", "data=logs", f"data.root={world}", "data.sources.logs.rate_hz=2"
    run("run on a folder of logs", *as_logs)
    run("the same, cached", *as_logs)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
