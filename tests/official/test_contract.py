"""What every adapter must do. Each one's own tests drive it from a peer of its protocol."""

import json
import re
import sys
import tempfile
from pathlib import Path

import drives
import pytest
from shimmed import INSTALL, Arc, Driven, adapter_for
from simulators import ToySimulator

from roadworks.benchmarks.official.adapter import Result, Scene, Shard
from roadworks.benchmarks.official.config import OfficialConfig, PluginSimulatorConfig
from roadworks.benchmarks.official.order import open_adapter
from roadworks.benchmarks.official.scene_list import list_scenes, require_simulator
from roadworks.errors import UsageError
from roadworks_pipelines.recipes import build_graph

SHIPPED = {
    name: config
    for name, config in drives.config("profile=full").benchmarks.items()
    if isinstance(config, OfficialConfig)
}


@pytest.fixture(params=[*SHIPPED, "toy"])
def adapter(request, tmp_path):
    """As shipped, with nothing installed."""
    if (config := SHIPPED.get(request.param)) is None:
        config = PluginSimulatorConfig(**ToySimulator(tmp_path / "toy").settings())
    nowhere = {"root": "/nowhere", "python": "/nowhere/python"}
    simulator = config.simulator.model_copy(update=nowhere)
    moved = {"simulator": simulator, "scene_list": "/nowhere/scenes"}
    return open_adapter(config.model_copy(update=moved))


def shard_in(folder):
    return Shard((Scene("scene", "log", ()),), folder, tuple(range(7000, 7016)))


def test_the_full_profile_has_the_six_benchmarks_with_odyssey_as_two_scores():
    assert list(SHIPPED) == [
        "alpasim-physical-ai",
        "alpasim-nuplan",
        "odyssey-nonreactive",
        "odyssey-reactive",
        "hugsim",
        "navsim-v1",
        "navsim-v2",
    ]


def test_the_steps_ask_for_no_gpu_and_score_the_last_stage_and_the_champion():
    steps = build_graph(drives.config("profile=full", "promote.enabled=true")).steps
    assert set(list(steps)[: len(SHIPPED)]) == {f"scenes-{name}" for name in SHIPPED}
    for name in SHIPPED:
        step = steps[f"evaluate-{name}"]
        assert step.inputs == [f"scenes-{name}", "posttrain", "contest"]
        assert (step.resources.gpus, step.config.policy_size.gpus) == (0, 1)
        assert step.name in steps["verdict"].optional_inputs


@pytest.mark.fault(number=13)
def test_it_expects_the_published_scenes_and_names_its_navigation(adapter):
    assert adapter.config.expected_scenes == adapter.published_scenes
    assert adapter.navigation
    assert adapter.metric.isidentifier()


def test_it_says_what_to_get(adapter):
    with pytest.raises(UsageError) as refusal:
        require_simulator(adapter)
    assert re.search(r"/nowhere/python is missing\. .*simulator\.python", str(refusal.value))
    assert re.search(r"/nowhere/.* is missing\. .*simulator\.root", str(refusal.value))
    with pytest.raises(UsageError, match="Set scene_list"):
        list_scenes(adapter)


@pytest.mark.fault(number=3)
def test_its_key_has_the_version_but_no_location(adapter):
    identity = adapter.config.identity()
    assert identity["version"] == adapter.config.version
    assert not re.search(r'"/|"shards"|"image"', json.dumps(identity))


def test_its_processes_fit_a_pod_and_are_known_before_its_folder_exists(adapter):
    shard = shard_in(Path("/nowhere/shard"))
    *before, main = processes = adapter.processes(shard)
    assert main.role == "main"
    assert {process.role for process in before} <= {"init", "service"}
    names = [process.name for process in processes]
    assert len({*names, "policy", "needs"}) == len(names) + 2
    assert all(re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", name) for name in names)
    assert all(isinstance(word, str) for process in processes for word in process.command)
    ports = [process.port for process in processes if process.role == "service"]
    assert len(set(ports) & set(shard.ports)) == len(ports)


def test_a_simulator_that_never_started_scores_nothing(adapter, tmp_path):
    assert not any(isinstance(entry, Result) for entry in adapter.read(shard_in(tmp_path)))


@pytest.mark.parametrize(
    ("name", "factors"),
    [("odyssey", ["rc", "p_sd", "p_col", "p_off", "p_tl", "p_plc"]), ("hugsim", ["rc", "pdms"])],
)
@pytest.mark.fault(number=5)
def test_a_score_that_is_a_product_follows_from_the_exported_columns(tmp_path, name, factors):
    adapter = adapter_for(INSTALL[name](tmp_path), sys.executable)
    with tempfile.TemporaryDirectory() as folder:
        table = Driven(adapter, Arc(curvature=-0.01), Path(folder)).table
    assert 0 < table[adapter.metric].max() < 100
    assert table[adapter.metric].tolist() == pytest.approx(100 * table[factors].prod(axis=1))
