"""Which `driver` settings a MODEL is driven with, and what the user is told of them."""

import os

import drives
import pytest
from commands import Home

from roadworks.policies.config import WEIGHTS_FILE, NetworkSpec, Provenance
from roadworks.store.artifacts import Link, Store
from roadworks.store.config import StoreConfig
from roadworks.tracking.champions import Champion, History
from roadworks_pipelines.cli import serve
from roadworks_pipelines.cli.compose import compose_config
from roadworks_pipelines.cli.model_names import driver_overrides

WARNING = "carries no driver settings"


def checkpoint(folder, recipe):
    """As far as the command line reads it."""
    run = drives.config(f"recipe={recipe}")
    model = run.model.policy() if recipe == "pilot" else run.model
    spec = NetworkSpec(observation=run.observation, labels=run.labels, model=model)
    about = Provenance(network=spec, seed=0, stage={}, steps=0, trained_on=())
    (folder / about.file_name).write_text(about.model_dump_json())
    (folder / WEIGHTS_FILE).touch()
    return str(folder)


@pytest.mark.parametrize(
    ("recipe", "overrides", "warned"),
    [("pilot", [], True), ("pilot", ["driver.veto=true"], False), ("transfuser", [], False)],
)
def test_serving_pilots_folder_without_its_options_says_so(
    recipe, overrides, warned, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(os, "execv", lambda *_: None)
    serve.alpasim(checkpoint(tmp_path, recipe), overrides, store=str(tmp_path / "store"))
    assert (WARNING in capsys.readouterr().err) == warned


def test_so_does_evaluating_it_and_an_empty_list_of_benchmarks_is_understood(tmp_path):
    folder = checkpoint(tmp_path, "pilot")
    said = Home(tmp_path / "home").call("evaluate", folder, "benchmarks=[]", status=2).stderr
    assert WARNING in said
    assert "No benchmark is configured" in said


def test_a_champion_that_won_without_an_option_gets_none_from_a_recipe(tmp_path):
    store, link = Store(StoreConfig(uri=str(tmp_path))), Link(path="", digest="", size=0)
    origin = {"run": "", "name": "", "checkpoint": link, "snapshot": link, "cache": ""}
    History(store, "mine").crown(Champion(version=1, parent=None, driver={"veto": True}, **origin))
    own = driver_overrides(store, "models:/mine@champion")
    assert compose_config([*own, "recipe=pilot"]).driver.changes == {"veto": True}
