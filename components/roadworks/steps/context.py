"""What a component has at hand: its config, its inputs, and a folder for its result."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from roadworks.logs.catalog import source_roots
from roadworks.logs.config import DataConfig
from roadworks.logs.roots import DataRoot
from roadworks.settings import Settings
from roadworks.store.artifacts import Artifact, Link, Store
from roadworks.store.identity import Identity
from roadworks.store.results import JsonFile
from roadworks.store.runs import Run, Task

_Config = TypeVar("_Config", bound=Settings)
_File = TypeVar("_File", bound=JsonFile)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Part:
    """A piece of a step's result that has a key of its own, such as one seed's checkpoint."""

    store: Store
    identity: Identity
    run_id: str
    forced: bool
    inputs: Mapping[str, Link]

    def find(self) -> Artifact | None:
        return None if self.forced else self.store.find(self.identity)

    def build(self, write: Callable[[Path], object]) -> Artifact:
        with self.store.draft() as folder:
            write(folder)
            return self.store.publish(self.identity, folder, self.run_id, self.inputs, parts={})

    def find_or_build(self, write: Callable[[Path], object]) -> Artifact:
        return self.find() or self.build(write)


@dataclass
class Context:
    run: Run
    task: Task
    identity: Identity
    inputs: Mapping[str, Artifact]
    out: Path
    cpus: int
    parts: dict[str, Link] = field(default_factory=dict)
    progress: float | None = None

    @property
    def store(self) -> Store:
        return self.run.store

    @property
    def forced(self) -> bool:
        return self.task.name in self.run.record.forced

    def config(self, kind: type[_Config]) -> _Config:
        return kind.model_validate(self.task.config)

    def read(self, step: str, kind: type[_File]) -> _File:
        return kind.model_validate_json(self.store.read(self.inputs[step].link, kind.file_name))

    def write(self, file: JsonFile) -> None:
        (self.out / file.file_name).write_bytes(file.encoded())

    def log_roots(self, data: DataConfig) -> dict[str, DataRoot]:
        """What they fetch from S3 lies beside the step's draft, and goes with it."""
        generated = self.inputs.get("generate")
        world = self.store.open(generated.link) if generated else None
        return source_roots(data, world, copies=self.out.with_name("fetched"))

    def part(
        self,
        kind: str,
        config: dict[str, Any],
        inputs: Mapping[str, Link | str],
        code: dict[str, str] | None = None,
    ) -> Part:
        """An input is an artifact, or the digest of something outside the store."""
        links = {name: link for name, link in inputs.items() if isinstance(link, Link)}
        digests = {
            name: one if isinstance(one, str) else one.digest for name, one in inputs.items()
        }
        identity = Identity(
            kind=kind, config=config, inputs=digests, code=code or self.identity.code
        )
        return Part(self.store, identity, self.run.id, self.forced, links)

    def map(self, function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        """On all of the step's cores, with progress. `function` must be picklable."""
        results = []
        with self._mapper(len(items)) as mapper:
            for result in mapper(function, items):
                results.append(result)
                self.progress = len(results) / len(items)
        return results

    @contextmanager
    def _mapper(self, items: int) -> Iterator[Callable[..., Iterator[Any]]]:
        if min(self.cpus, items) <= 1:
            yield map
            return
        pool = ProcessPoolExecutor(min(self.cpus, items))
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)
