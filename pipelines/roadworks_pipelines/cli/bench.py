"""`roadworks bench`: the speed benchmarks."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from roadworks.errors import UsageError
from roadworks.policies.config import NetworkSpec
from roadworks.speed.config import GOALS, Latencies, LatencySetup, Row, Setup, Size
from roadworks.store.artifacts import Store
from roadworks_pipelines.backends.process import step_environment
from roadworks_pipelines.cli import display
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.cli.model_names import model_to_drive
from roadworks_pipelines.cli.options import Json, Overrides, StoreUri, open_store
from roadworks_pipelines.recipes.transfuser import TransFuserRun

app = typer.Typer()
_LATENCY_SCENES = {False: 10, True: 1}  # by whether it is to be quick


@app.command()
def bench(
    overrides: Overrides = None,
    row: Annotated[
        list[str] | None, typer.Option(help=f"Only this one of: {', '.join(GOALS)}. Repeatable.")
    ] = None,
    logs: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="123D logs, in place of generated frames."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only the small inputs.")] = False,
    model: Annotated[
        str | None, typer.Option(help="Instead, time one plan of this MODEL's driver.")
    ] = None,
    store: StoreUri = None,
    as_json: Json = False,
) -> None:
    """Time each part of the published model's pipeline against its baseline."""
    if model is not None:
        if row or logs:
            raise UsageError("--model times a driver on generated scenes, with no --row or --logs.")
        found = _latencies(open_store(store), model, overrides or [], _LATENCY_SCENES[quick])
        if as_json:
            print(found.model_dump_json())
        else:
            _show_latencies(found)
        return
    if unknown := [name for name in row or () if name not in GOALS]:
        raise UsageError(f"There is no row {unknown[0]}. The rows are: {', '.join(GOALS)}.")
    setup = bench_setup(overrides or [], logs, ("small",) if quick else ("small", "large"))
    rows = [_measured(name, setup) for name in row or GOALS]
    if as_json:
        print(json.dumps({"rows": [one.model_dump() for one in rows]}))
    else:
        _show(rows)


def bench_setup(overrides: list[str], logs: Path | None, sizes: tuple[Size, ...]) -> Setup:
    run = compose_config(["profile=full", *overrides])
    if not isinstance(run, TransFuserRun) or not run.benchmarks.get("sim-closed-loop"):
        raise UsageError("bench times a TransFuser recipe, and sim-closed-loop.")
    if run.posttrain is None:
        raise UsageError("bench needs the settings of posttrain.")
    fields = ("pretrain", "midtrain", "posttrain", "seeds", "cache", "device")
    return Setup(
        network=NetworkSpec(observation=run.observation, labels=run.labels, model=run.model),
        closed_loop=run.benchmarks["sim-closed-loop"],
        logs=logs,
        sizes=sizes,
        **{name: getattr(run, name) for name in fields},
    )


def _measured(name: str, setup: Setup) -> Row:
    display.stderr.print(f"Timing {name}")
    return Row.model_validate_json(_printed_by("roadworks.speed", name, setup.model_dump_json()))


def _latencies(store: Store, model: str, overrides: list[str], scenes: int) -> Latencies:
    devices = [override for override in overrides if override.startswith("device=")]
    others = [override for override in overrides if override not in devices]
    checkpoint, driver = model_to_drive(store, model, others)
    device = compose_config(devices).device
    setup = LatencySetup(checkpoint=checkpoint, driver=driver, device=device, scenes=scenes)
    printed = _printed_by("roadworks.speed.latency", setup.model_dump_json())
    return Latencies.model_validate_json(printed)


def _printed_by(module: str, *arguments: str) -> bytes:
    """In a process of its own, which has its own peak memory."""
    command = [sys.executable, "-P", "-m", module, *arguments]
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    ended = subprocess.run(command, env=step_environment() | one_thread, stdout=subprocess.PIPE)
    if ended.returncode:
        raise typer.Exit(max(ended.returncode, 1))
    return ended.stdout


def _show_latencies(found: Latencies) -> None:
    table = display.plain_table("options", "median ms", "95th percentile ms", "plans")
    for row in found.rows:
        table.add_row(row.options, f"{row.median_ms:.1f}", f"{row.p95_ms:.1f}", str(row.plans))
    display.stdout.print(table, found.hardware)


def _show(rows: list[Row]) -> None:
    table = display.plain_table("row", "input", "ours", "baseline", "ratio", "target", "peak GB")
    for row in rows:
        for case in row.cases:
            fell_back = ", fast path off" if case.fast_path is False else ""
            table.add_row(
                row.name,
                case.input + fell_back,
                f"{case.ours:.4g} {row.unit}",
                f"{case.baseline:.4g}",
                f"{case.ratio:.2f}",
                f"{row.target:g}, {'met' if case.ratio >= row.target else 'missed'}",
                f"{row.peak_gpu_memory_gb or row.peak_memory_gb:.1f}",
            )
    display.stdout.print(table)
    display.stdout.print("; ".join({case.hardware: 0 for row in rows for case in row.cases}))
