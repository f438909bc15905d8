"""Times every step and command, in CPU seconds, for docs/performance.md.

ROADWORKS_HOME=EMPTY_FOLDER python benchmarks/commands.py TRAINING_LOGS TEST_SCENES RUNS
"""

import json
import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryFile

import psutil

HOME = Path(os.environ["ROADWORKS_HOME"])
BENCHMARKS = "open-loop,sim-closed-loop,sim-reactive,sim-reprojected,sim-pdms,sim-epdms"


def timed(label, *arguments):
    """Returns what the command printed. A step's time is sampled, and so up to 0.2 s short."""
    before, steps = sum(os.times()[2:4]), {}
    with TemporaryFile() as printed:
        command = psutil.Popen(["roadworks", *arguments], stdout=printed, stderr=DEVNULL)
        while command.poll() is None:
            with suppress(psutil.Error):
                for child in command.children():
                    if "roadworks.steps" in (words := child.cmdline()):
                        steps[words[words.index("roadworks.steps") + 2]] = sum(
                            child.cpu_times()[:4]
                        )
            time.sleep(0.2)
        if command.returncode:
            sys.exit(f"{label} failed.")
        print(f"{label:28} {sum(os.times()[2:4]) - before:7.1f} CPU s")
        print(*(f"  {name:26} {cpu_s:7.1f}\n" for name, cpu_s in steps.items()), sep="", end="")
        printed.seek(0)
        return printed.read()


def run(label, *overrides):
    return json.loads(timed(label, "run", "--json", *overrides))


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
