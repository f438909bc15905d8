"""What a step and the policy beside a simulator tell each other, through the store."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from roadworks.benchmarks.config import OfficialBenchmarkConfig
from roadworks.benchmarks.official.adapter import Adapter, Scene, Shard
from roadworks.driver.config import PLAIN, DriverConfig
from roadworks.settings import imported
from roadworks.store.artifacts import Link
from roadworks.store.identity import Identity
from roadworks.store.results import JsonFile
from roadworks.store.runs import Run

PORTS = 16
POLICY = "policy"
KEPT = "kept"
"""The folder of a shard's artifact that holds the simulator's own files."""


def open_adapter(config: OfficialBenchmarkConfig) -> Adapter:
    adapter: Adapter = imported(config.target)(config)
    return adapter


@dataclass(frozen=True)
class Place:
    """Where a shard's processes meet."""

    root: Path
    first_port: int

    @property
    def ready(self) -> Path:
        """It exists once the policy listens."""
        return self.root / "ready"


class Order(BaseModel, frozen=True):
    """One shard to drive. Its result is the artifact with its `identity`."""

    name: str
    step: str
    benchmark: OfficialBenchmarkConfig
    scenes: tuple[Scene, ...]
    checkpoint: Link | None
    """None for constant velocity."""
    driver: DriverConfig = PLAIN
    device: str

    @classmethod
    def fetch(cls, run: Run, step: str, name: str) -> Self:
        return cls.model_validate_json(run.read(step, f"shard-{name}.json") or b"")

    def post(self, run: Run) -> None:
        run.write(self.step, f"shard-{self.name}.json", self.model_dump_json().encode())

    @property
    def identity(self) -> Identity:
        return Identity(kind="shard", config={"order": self.name}, inputs={}, code={})

    def shard(self, place: Place) -> Shard:
        ports = tuple(range(place.first_port, place.first_port + PORTS))
        return Shard(self.scenes, place.root / "shard", ports)

    def policy_command(self, python: str, run: Run, place: Place) -> list[str]:
        module, store = "roadworks.benchmarks.official.sidecar", run.store.config
        where = [f"--root={place.root}", f"--first-port={place.first_port}"]
        where += [f"--store={store.uri}", f"--scratch={store.scratch}"]
        return [python, "-u", "-P", "-m", module, run.id, self.step, self.name, *where]


class Receipt(JsonFile):
    """Why a shard's table lacks scenes, if it does."""

    file_name = "receipt.json"
    crashes: dict[str, str] = {}
    fault: str | None = None
    """Of the result files as a whole."""
    policy_error: str | None = None
    permanent: bool = False
    """Whether another try would meet the same `policy_error`."""
