"""Carries a run out on this machine, and shows what came of it."""

import signal
from contextlib import suppress

import typer

from roadworks.errors import RoadworksError, UsageError
from roadworks.store.artifacts import Store
from roadworks_pipelines.backends.local import run_locally
from roadworks_pipelines.cli import display, tracking
from roadworks_pipelines.cli.launching import Launch
from roadworks_pipelines.cli.outcome import Outcome, outcome_of


def run_here(launch: Launch, as_json: bool, follower: tracking.Follower | None = None) -> None:
    run = launch.record(Store(launch.config.store))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tracking.mirrored(run, follower),
        display.following(run) as tick,
    ):
        run_locally(run, launch.graph, on_tick=tick)
    outcome = outcome_of(run)
    show(outcome, as_json)
    if outcome.status != "succeeded":
        misconfigured = any(step.permanent for step in run.steps().values())
        raise typer.Exit((UsageError if misconfigured else RoadworksError).exit_status)


def show(outcome: Outcome, as_json: bool) -> None:
    if as_json:
        print(outcome.model_dump_json())
    else:
        display.show_outcome(outcome)
    display.show_errors(outcome)
