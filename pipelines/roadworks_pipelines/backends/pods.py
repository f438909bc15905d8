"""A graph as the pods that both engines run. Each pod is `python -m roadworks_pipelines.pod`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel

from roadworks.store.files import in_s3
from roadworks.store.runs import Backend
from roadworks_pipelines.backends.config import ClusterConfig, Pool
from roadworks_pipelines.graph import Graph, Resources, Step

COMMAND = ("python", "-m", "roadworks_pipelines.pod")
SCRATCH = "/scratch"
USER_ID = 1000
PARAMETERS = {
    "overrides": "Settings to change, such as: posttrain.lr=1e-4 seeds=[0,1]",
    "force": "A step to run even if its result is in the store.",
    "rerun": "The id of a run, on whose recorded inputs the forced step and what follows it run.",
    "run": "Leave empty. `roadworks submit` names the run that it has recorded.",
}
_CHORE = Resources(cpus=1, memory_gb=2, gpus=0, hours=1)


class Compiled(BaseModel):
    """What a compiled pipeline knows about itself, and hands to its first pod."""

    backend: Backend
    overrides: tuple[str, ...]
    config: dict[str, Any]
    cluster: dict[str, Any]
    shape: dict[str, Any]


@dataclass(frozen=True)
class Pod:
    name: str
    arguments: tuple[str, ...]
    resources: Resources
    cluster: ClusterConfig

    @property
    def pool(self) -> Pool:
        return self.cluster.gpu if self.resources.gpus else self.cluster.cpu

    @property
    def env(self) -> dict[str, str]:
        ours = {"HOME": f"{SCRATCH}/home", "ROADWORKS_HOME": f"{SCRATCH}/roadworks"}
        return ours | {"ROADWORKS_IMAGE": self.pool.image} | self.cluster.env

    @property
    def memory(self) -> str:
        return f"{round(1000 * self.resources.memory_gb)}M"

    @property
    def shared_memory(self) -> str:
        return f"{round(1000 * self.resources.memory_gb * self.cluster.shared_memory_share)}M"

    @property
    def timeout_s(self) -> int:
        return round(3600 * self.resources.hours)


@dataclass(frozen=True)
class Pipeline:
    graph: Graph
    config: dict[str, Any]
    overrides: tuple[str, ...]
    cluster: ClusterConfig

    def unreachable(self) -> Iterator[str]:
        """A complaint about each folder that pods would not have."""
        configs = [variant.config for variant in self.graph.variants.values()] or [self.config]
        yield from dict.fromkeys(one for config in configs for one in self._unreachable(config))

    def _unreachable(self, config: dict[str, Any]) -> Iterator[str]:
        places: dict[str, str | None] = {"store.uri": self.store}
        for name, source in config["data"]["sources"].items():
            places |= {
                f"data.sources.{name}.{key}": source[key] for key in ("root", "exclude_file")
            }
        mounts = self.cluster.claims.values()
        for setting, place in places.items():
            if place is None or in_s3(place):
                continue
            if not any(PurePosixPath(place).is_relative_to(at) for at in mounts):
                yield (
                    f"Pods cannot reach {place}. Set {setting} to s3://…, or to a folder below a "
                    "mount in cluster.claims."
                )
        for name, benchmark in config["benchmarks"].items():
            scenes = (benchmark or {}).get("scene_list")
            if scenes and not any(PurePosixPath(scenes).is_relative_to(at) for at in mounts):
                yield f"Pods cannot reach {scenes}. Mount the data of {name} with cluster.claims."

    @property
    def store(self) -> str:
        return str(self.config["store"]["uri"])

    @property
    def promotes(self) -> bool:
        return "promote" in self.graph.steps

    def start(self, backend: Backend) -> Pod:
        """Checks the parameters and records the run."""
        config = self.config | {"store": {"uri": self.store, "scratch": f"{SCRATCH}/store"}}
        compiled = Compiled(
            backend=backend,
            overrides=self.overrides,
            config=config,
            cluster=self.cluster.model_dump(mode="json"),
            shape=shape_of(self.graph),
        )
        return self._chore("start", "start", f"--compiled={_inert_json(compiled)}")

    def gate(self, step: Step) -> Pod | None:
        """Looks a GPU step's key up, so that a hit claims no GPU."""
        return self._chore(f"gate-{step.name}", "gate", step.name) if step.resources.gpus else None

    def step(self, step: Step) -> Pod:
        arguments = "step", step.name, f"--cpus={step.resources.cpus}", *self._store_options
        return Pod(step.name, arguments, step.resources, self.cluster)

    def finish(self) -> Pod:
        """Runs last, whatever happened: it closes the run's record and shows the results."""
        return self._chore("finish", "finish")

    def conclude(self) -> Pod:
        """Fails if a step did."""
        return self._chore("conclude", "conclude")

    def _chore(self, name: str, *arguments: str) -> Pod:
        return Pod(name, (*arguments, *self._store_options), _CHORE, self.cluster)

    @property
    def _store_options(self) -> tuple[str, ...]:
        return f"--store={self.store}", f"--scratch={SCRATCH}/store"


def shape_of(graph: Graph) -> dict[str, Any]:
    """What an engine fixes when a pipeline is compiled."""
    return {
        step.name: {
            "inputs": list(step.inputs),
            "optional_inputs": list(step.optional_inputs),
            "resources": step.resources.model_dump(),
        }
        for step in graph.steps.values()
    }


def _inert_json(compiled: Compiled) -> str:
    """One string, so that no engine retypes a number, and with nothing that one would expand."""
    text = json.dumps(compiled.model_dump(mode="json"), separators=(",", ":"))
    return text.replace("{{", "\\u007b\\u007b").replace("$", "\\u0024")
