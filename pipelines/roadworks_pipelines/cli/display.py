"""Tables and progress bars. Markup is off, since names and messages are the user's text."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from roadworks.errors import RoadworksError
from roadworks.reporting.figures import number, signed, signed_interval
from roadworks.store.results import Score
from roadworks.store.runs import HEARTBEAT_S, Run, StepRecord
from roadworks.store.sweep_table import SweepTable
from roadworks_pipelines.cli.outcome import Outcome
from roadworks_pipelines.cli.planning import Forecast

stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)
_WORTH_A_ROW = ("running", "failed")
_STYLES = {
    "ok": "green",
    "ran": "green",
    "succeeded": "green",
    "cached": "cyan",
    "reuse": "cyan",
    "better": "green",
    "worse": "red",
    "failed": "bold red",
    "interrupted": "yellow",
    "pending": "dim",
    "skipped": "dim",
}


@contextmanager
def following(run: Run) -> Iterator[Callable[[], None]]:
    """Gives a function that shows the run's state: bars in a terminal, or a line per change."""
    stderr.print(f"Run {run.id}")
    records, read_at = run.steps(), time.monotonic()

    def current() -> dict[str, StepRecord]:
        """Spares the store: a step's record changes only once a heartbeat."""
        nonlocal read_at
        if time.monotonic() - read_at > HEARTBEAT_S / 2:
            with suppress(RoadworksError):  # a store that is briefly away must not end the run
                records.update(run.steps())
            read_at = time.monotonic()
        return records

    if stderr.is_terminal:
        with Live(console=stderr, auto_refresh=False, transient=True) as live:
            yield lambda: live.update(_bars(current()), refresh=True)
        return
    shown: dict[str, str] = {}

    def print_changes() -> None:
        for name, record in current().items():
            quarters = int(4 * (record.progress or 0))
            line = f"{name}: {record.status}" + (f" {25 * quarters} %" if quarters else "")
            if record.status != "pending" and shown.get(name) != line:
                stderr.print(line)
                shown[name] = line

    yield print_changes


def _bars(records: dict[str, StepRecord]) -> Table:
    table = Table.grid(padding=(0, 2))
    if len(records) >= stderr.height:  # as in a sweep
        done = sum(record.finished for record in records.values())
        table.add_row(f"{done} of {len(records)} steps")
        records = {name: one for name, one in records.items() if one.status in _WORTH_A_ROW}
    for name, record in records.items():
        bar = ProgressBar(1.0, record.progress or 0.0, width=30, pulse=record.progress is None)
        running = record.status == "running"
        table.add_row(name, bar if running else styled(record.status), _duration(record.seconds))
    return table


def show_outcome(outcome: Outcome) -> None:
    steps = plain_table("step", "status", "time")
    for step in outcome.steps:
        steps.add_row(step.name, styled(step.status), _duration(step.seconds))
    stdout.print(steps)
    if outcome.sweep:
        _show_sweep(outcome.sweep)
    elif outcome.scores:
        scores = plain_table("benchmark", "policy", "mean", "95 % interval", "scenes")
        for score in outcome.scores:
            interval = "" if score.low is None else f"{score.low:.2f} to {score.high:.2f}"
            policy = score.policy + (f" with {score.options}" if score.options else "")
            scores.add_row(score.benchmark, policy, _mean(score), interval, str(score.scenes))
        stdout.print("", scores)
    stdout.print(Text.assemble(f"\nRun {outcome.run}: ", styled(outcome.status)))
    if outcome.engine:
        stdout.print(f"Engine: {outcome.engine.phase}. {outcome.engine.message}".strip())
    if outcome.mlflow:
        stdout.print(f"MLflow: {outcome.mlflow}", soft_wrap=True)
    if outcome.report:
        stdout.print(f"Report: {outcome.report}", soft_wrap=True)


def _show_sweep(sweep: SweepTable) -> None:
    for benchmark, rows in sweep.by_benchmark().items():
        metric = next((row.score.metric for row in rows if row.score), "")
        table = plain_table(benchmark, metric, "against", "change", "95 % interval", "finding")
        for row in rows:
            mean = number(row.score.mean if row.score else None)
            mean += ", out of domain" if row.score and row.score.out_of_domain else ""
            if one := row.difference:
                change = signed(one.mean), signed_interval(one), styled(one.finding)
                table.add_row(row.variant, mean, row.against, *change)
            else:
                table.add_row(row.variant, mean, row.against, "", "", row.problem)
        stdout.print("", table)
    for caveat in sweep.caveats():
        stdout.print(f"\n{caveat}")


def show_errors(outcome: Outcome) -> None:
    for step in outcome.steps:
        if step.error:
            stderr.print(f"{step.name}: {step.error}", style="red", soft_wrap=True)
            stderr.print(f"Its log: roadworks logs {outcome.run} {step.name}", soft_wrap=True)


def show_runs(outcomes: Sequence[Outcome]) -> None:
    table = plain_table("run", "started", "status", "score", "overrides")
    for outcome in outcomes:
        learned = [score for score in outcome.scores if score.by_seed]
        first = [score for score in learned if score.benchmark == learned[0].benchmark]
        started = f"{datetime.fromtimestamp(outcome.created):%b %d %H:%M}"
        score, overrides = _mean(first[-1]) if first else "", " ".join(outcome.overrides)
        table.add_row(outcome.run, started, styled(outcome.status), score, overrides)
    stdout.print(table if outcomes else "No runs yet. `roadworks run` starts one.")


def show_forecasts(forecasts: Sequence[Forecast]) -> None:
    table = plain_table("step", "will", "why")
    for step in forecasts:
        needs = [f"needs {', '.join(step.inputs)}"] if step.inputs else []
        why = step.reasons + (needs if step.reasons in ([], ["has not run yet"]) else [])
        table.add_row(step.name, styled("reuse" if step.reused else "run"), "\n".join(why))
    stdout.print(table)


def show_findings(findings: Sequence[dict[str, str]]) -> None:
    table = plain_table("check", "status", "detail")
    for finding in findings:
        table.add_row(finding["check"], styled(finding["status"]), finding["detail"])
    stdout.print(table)


def plain_table(*columns: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, column in enumerate(columns):
        table.add_column(column, no_wrap=index == 0, overflow="fold")
    return table


def styled(status: str) -> Text:
    return Text(status, _STYLES.get(status, ""))


def _mean(score: Score) -> str:
    if score.mean is None:
        return "none"
    return f"{score.mean:.2f} {score.metric}" + (", out of domain" if score.out_of_domain else "")


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes}:{seconds:02d}" if minutes or seconds else ""
