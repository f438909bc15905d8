"""The command works. What it measures is not checked here."""

import json

import pytest
from simulators import WITH_PLUGINS, steady_checkpoint
from typer.testing import CliRunner

from roadworks.errors import UsageError
from roadworks.speed.__main__ import measured
from roadworks.speed.config import GOALS
from roadworks_pipelines.cli.bench import app, bench_setup


@pytest.mark.parametrize("name", GOALS)
def test_each_row_gives_a_ratio_and_its_hardware(name):
    row = measured(name, bench_setup(["profile=smoke", "seeds=[0,1]"], None, ("small",)))
    [case] = row.cases
    assert row.ratio == case.ours / case.baseline > 0
    assert case.hardware


def test_the_command_prints_one_object():
    result = CliRunner().invoke(app, ["--row=simulator", "--quick", "--json"])
    [row] = json.loads(result.stdout)["rows"]
    assert (row["name"], row["target"]) == ("simulator", 200)
    assert row["ratio"] == row["cases"][0]["ratio"]


def test_a_folder_without_video_is_refused(tmp_path):
    with pytest.raises(UsageError, match="no 123D log"):
        measured("loader", bench_setup([], tmp_path, ("small",)))


def test_a_model_is_timed_with_each_option_that_it_can_have(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", WITH_PLUGINS["PYTHONPATH"])
    model = steady_checkpoint(tmp_path / "wary", wary=True)
    result = CliRunner().invoke(app, [f"--model={model}", "device=cpu", "--quick", "--json"])
    plain, veto = json.loads(result.stdout)["rows"]
    assert (plain["options"], veto["options"]) == ("none", "veto")
    assert plain["plans"] == veto["plans"] > 20
